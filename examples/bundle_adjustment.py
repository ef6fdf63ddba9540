"""Levenberg-Marquardt bundle adjustment of a problem from "Bundle Adjustment in the Large".

    python examples/bundle_adjustment.py problem-49-7776-pre.txt.bz2 [--device cuda]

NumPy evaluates the Jacobian on the host, as Ceres does. Its structure is copied to the device once and its values
at each step. Each step's damped least-squares problem is solved on the device.
"""

import argparse
import bz2
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[Any]


@dataclass
class Scene:
    """A camera is a rotation vector, a translation, the focal length and two coefficients of distortion."""

    points: Array
    cameras: Array

    def apply_step(self, step: Array) -> "Scene":
        """Returns the updated scene. Rotations are updated by left multiplication, which keeps the Jacobian simple."""
        point_steps, camera_steps = step[: self.points.size].reshape(-1, 3), step[self.points.size :].reshape(-1, 9)
        cameras = self.cameras + camera_steps
        rotations = Rotation.from_rotvec(camera_steps[:, :3]) * Rotation.from_rotvec(self.cameras[:, :3])
        cameras[:, :3] = rotations.as_rotvec()
        return Scene(self.points + point_steps, cameras)


@dataclass
class Observations:
    camera: Array
    point: Array
    pixels: Array

    def linearize(self, scene: Scene) -> tuple[Array, Array]:
        """Returns the residuals and the Jacobian values: a 2 x 3 cell per observation, then a 2 x 9 cell for each."""
        rotation = Rotation.from_rotvec(scene.cameras[:, :3]).as_matrix()[self.camera]
        cameras = scene.cameras[self.camera]
        rotated = np.einsum("nij,nj->ni", rotation, scene.points[self.point])
        in_camera = rotated + cameras[:, 3:6]
        f, k1, k2 = cameras[:, 6:7], cameras[:, 7:8], cameras[:, 8:9]
        uv = -in_camera[:, :2] / in_camera[:, 2:]
        r2 = (uv * uv).sum(1, keepdims=True)
        distortion = 1 + r2 * (k1 + k2 * r2)

        # uv is the normalized image point. Each d_* is the derivative of the predicted pixel by that quantity.
        d_uv = (f * distortion)[:, None] * np.eye(2) + (2 * f * (k1 + 2 * k2 * r2) * uv)[:, :, None] * uv[:, None]
        d_in_camera = np.concatenate([d_uv, d_uv @ uv[:, :, None]], 2) / -in_camera[:, 2:, None]
        d_intrinsics = np.stack([distortion * uv, f * r2 * uv, f * r2 * r2 * uv], 2)
        d_camera = np.concatenate([np.cross(rotated[:, None], d_in_camera), d_in_camera, d_intrinsics], 2)
        return (f * distortion * uv - self.pixels).ravel(), np.concatenate(
            [(d_in_camera @ rotation).ravel(), d_camera.ravel()]
        )

    def build_jacobian(self, scene: Scene, values: Array, device: str) -> sparsa.BlockMatrix:
        """Returns [E F], where E has the columns of the points and F those of the cameras."""
        row, observation_count, points = np.arange(len(self.point)), len(self.point), len(scene.points)
        cells = np.r_[
            np.c_[row, self.point, 6 * row], np.c_[row, points + self.camera, 6 * observation_count + 18 * row]
        ]
        return sparsa.BlockMatrix(
            np.full(observation_count, 2), np.repeat([3, 9], [points, len(scene.cameras)]), cells, values, device
        )


def read_bal(path: Path) -> tuple[Observations, Scene]:
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix, open)
    with opener(path, "rt", encoding="utf-8-sig") as file:
        numbers = np.array(file.read().split(), float)
    cameras, points, observation_count = numbers[:3].astype(int)
    if numbers.size != (expected := 3 + 4 * observation_count + 9 * cameras + 3 * points):
        raise ValueError(f"the file has {numbers.size} numbers, but its header requires {expected}")
    records, parameters = numbers[3 : 3 + 4 * observation_count].reshape(-1, 4), numbers[3 + 4 * observation_count :]
    if not np.isfinite(numbers).all() or (records[:, :2] < 0).any() or (records[:, :2] >= [cameras, points]).any():
        raise ValueError("a number is not finite, or an observation has a camera or point index out of range")
    observations = Observations(records[:, 0].astype(int), records[:, 1].astype(int), records[:, 2:])
    return observations, Scene(parameters[9 * cameras :].reshape(-1, 3), parameters[: 9 * cameras].reshape(-1, 9))


def minimize_cost(observations: Observations, scene: Scene, device: str, max_steps: int) -> float:
    """Runs Levenberg-Marquardt and returns the final cost. The damping follows Nielsen's rule."""
    residuals, values = observations.linearize(scene)
    J = observations.build_jacobian(scene, values, device)
    cost, damping, growth = residuals @ residuals / 2, 1e-4, 2
    for step in range(max_steps):
        # Scaling the columns to unit norm makes the damping and the solver's tolerance weight all unknowns equally.
        J.update_values(values)
        scales = 1 / np.sqrt(np.maximum(J.squared_column_norms(), 1e-6))
        J.scale_columns(scales)
        result = sparsa.solve.cgnr(
            J, -residuals, damping=np.full(J.shape[1], damping**0.5), rtol=1e-2, max_iterations=500
        )

        candidate = scene.apply_step(scales * result.x)
        new_residuals, new_values = observations.linearize(candidate)
        predicted = residuals + J @ result.x
        gain = cost - new_residuals @ new_residuals / 2
        print(
            f"step {step:3}: cost {cost:.6e}, gain {gain:9.2e}, damping {damping:.1e}, {result.iterations} iterations"
        )
        if gain > 0:
            gain_ratio = gain / (cost - predicted @ predicted / 2)
            damping, growth = damping * max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3), 2
            scene, residuals, values, cost = candidate, new_residuals, new_values, cost - gain
        else:
            damping, growth = damping * growth, 2 * growth
        if abs(gain) <= 1e-6 * cost:
            break
    return float(cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="a BAL problem: text, .gz or .bz2")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=100)
    args = parser.parse_args()
    try:
        observations, scene = read_bal(args.file)
    except (OSError, EOFError, ValueError) as error:
        raise SystemExit(f"{args.file}: {error}") from None
    print(f"final cost {minimize_cost(observations, scene, args.device, args.steps):.6e}")


if __name__ == "__main__":
    main()
