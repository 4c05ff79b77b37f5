"""`python -m fastcosmo`."""

from .cli.main import main

raise SystemExit(main())
