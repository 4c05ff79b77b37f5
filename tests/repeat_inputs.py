"""Small inputs for the tests of repeats, which child processes and Dask workers import too."""

import functools
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

import fastcosmo as fc


@functools.cache
def inputs():
    return fc.simulate.quasars(150, seed=1), fc.simulate.supernovae(100, seed=1)


def run(scheme="bootstrap", repeats=30, **options):
    return fc.repeat_calibration(*inputs(), scheme, repeats, **{"seed": 5, "draws": 100} | options)


def command(folder, *options):
    """The arguments of `fastcosmo repeat` for `inputs`, which it writes into `folder`."""
    quasars, supernovae = inputs()
    names = ("z", "log_fuv", "log_fuv_err", "log_fx", "log_fx_err")
    columns = np.transpose([getattr(quasars, name) for name in names])
    np.savetxt(folder / "quasars.csv", columns, delimiter=",", header=",".join(names), comments="")
    fc.reconstruct(supernovae, draws=100, seed=5).save(folder / "expansion")
    return [str(each) for each in ("repeat", folder / "quasars.csv", "--expansion", folder / "expansion", *options)]


def resample(quasars, rng):
    return quasars[rng.integers(len(quasars), size=len(quasars))]


def above_environment(quasars, k, rng):
    return resample(quasars[quasars.z > float(os.environ.get("CUT", 0))], rng)


def sometimes_fails(quasars, k, rng):
    if k % 5 == 3:
        raise RuntimeError("=1+1\n\x1b[31m $x^$ \udc80")
    return resample(quasars, rng)


def dies_once(quasars, k, rng):
    """Kill this process at repeat 40, if it can remove the file that TRIGGER names, once a part is beside it."""
    trigger = Path(os.environ.get("TRIGGER", "none"))
    if trigger.exists():
        if k < 40 and not any(trigger.parent.glob("*/part-*")):
            time.sleep(0.05)
        if k == 40:
            trigger.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
    return sometimes_fails(quasars, k, rng)


if __name__ == "__main__":
    run(dies_once, 60, out=sys.argv[1])
