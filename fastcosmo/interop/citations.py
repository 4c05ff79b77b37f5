"""BibTeX for what a run of the Cobaya likelihood uses."""

from ..version import __version__

METHOD = rf"""
@misc{{fastcosmo,
  author = {{{{The fastcosmo developers}}}},
  title = {{fastcosmo}},
  note = {{Version {__version__}}}
}}

@article{{Kelly2007,
  author = {{Kelly, Brandon C.}},
  title = {{Some Aspects of Measurement Error in Linear Regression of Astronomical Data}},
  journal = {{The Astrophysical Journal}},
  volume = {{665}},
  pages = {{1489}},
  year = {{2007}},
  doi = {{10.1086/519947}}
}}
"""

QUASARS = r"""
% The catalogue "quasars"
@article{Lusso2020,
  author = {Lusso, E. and others},
  title = {Quasars as standard candles. {III}. {V}alidation of a new sample for cosmological studies},
  journal = {Astronomy \& Astrophysics},
  volume = {642},
  pages = {A150},
  year = {2020}
}
"""

OTHER_CANDLES = r"""
% The catalogue "a118"
@article{Khadka2021,
  author = {Khadka and others},
  journal = {Journal of Cosmology and Astroparticle Physics},
  volume = {09},
  pages = {042},
  year = {2021}
}

% The catalogue "hii"
@article{GonzalezMoran2021,
  author = {Gonz{\'a}lez-Mor{\'a}n and others},
  journal = {Monthly Notices of the Royal Astronomical Society},
  volume = {505},
  pages = {1441},
  year = {2021}
}
"""
