"""Slow references for the steps of mocks' fits and for their starts. Nothing here comes from the package."""

from itertools import product

import numpy as np


def least_in_box(matrix, pull, low, high):
    """The step of most gain, that gain, and which parameters it leaves free, by trying every face of the box."""
    found = []
    for sides in map(np.array, product([-1, 0, 1], repeat=len(pull))):
        free = sides == 0
        step = np.where(sides > 0, high, low) * ~free
        step[free] = np.linalg.solve(matrix[np.ix_(free, free)], (pull - matrix @ step)[free])
        if np.all((low <= step) & (step <= high)):
            found.append((step, 2 * pull @ step - step @ matrix @ step, free))
    return max(found, key=lambda each: each[1])


def stepped(residual, jacobian, second, rest_slope, rest_hessian, place, weak, ridge):
    """Where a step leads, given m's derivatives [row, i] and [row, i, j] and the rest's. None unless convex."""
    unit = np.eye(len(place))
    pull = jacobian.T @ residual - rest_slope / 2
    normal = jacobian.T @ jacobian + np.diag(abs(rest_hessian.diagonal())) / 2 + weak * unit
    left = residual - jacobian @ least_in_box(normal, pull, -place, 1 - place)[0]
    hessian = jacobian.T @ jacobian - np.tensordot(left, second, 1) + rest_hessian / 2 + ridge * unit
    if np.linalg.eigvalsh(hessian).min() <= 0:
        return None
    velocity, _, free = least_in_box(hessian, pull, -place, 1 - place)
    bend = np.zeros(len(place))
    drift = second @ velocity @ velocity / 2
    bend[free] = np.linalg.solve(normal[np.ix_(free, free)], -(jacobian.T @ drift)[free])
    return np.clip(place + velocity + bend, 0, 1)


def chosen_anchors(weights, slack, neighbours, leads, data, tries):
    """Those of one data set, and its lowest forecast."""
    first, *others = (np.append(data, 1) @ weights).reshape(-1, len(slack))
    forecast = first - np.sum(np.square(others), axis=0) + data @ data
    chosen = []
    for anchor in np.argsort(forecast):
        rivals = [
            forecast[other] + lead for other, lead in zip(neighbours[anchor], leads[anchor], strict=True) if other >= 0
        ]
        if forecast[anchor] <= min([forecast.min() + slack[anchor], *rivals]):
            chosen.append(anchor)
    return [*chosen, *[-1] * tries][:tries], forecast.min()
