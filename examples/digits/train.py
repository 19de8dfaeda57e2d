#!/usr/bin/env python3
"""Trains the demo's network and writes it, with the held-out images, as C.

    pip install numpy scikit-learn
    python3 train.py > network.inc

The data is the test part of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository), as scikit-learn carries it.
"""

import sys
import textwrap

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Array = NDArray[np.float64]

WIDTHS = (64, 96, 48, 10)
EPOCHS, BATCH, RATE, DECAY, NOISE, EPSILON = 80, 64, 0.05, 1e-3, 0.3, 1e-5


class Hidden:
    """A linear layer with no bias, batch normalisation and ReLU."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        self.weight = random.normal(0, np.sqrt(2 / inputs), (outputs, inputs))
        self.gamma, self.beta = np.ones(outputs), np.zeros(outputs)

    def forward(self, x: Array) -> Array:
        z = x @ self.weight.T
        self.x, self.mean, self.deviation = x, z.mean(0), np.sqrt(z.var(0) + EPSILON)
        self.normal = (z - self.mean) / self.deviation
        y: Array = np.maximum(self.gamma * self.normal + self.beta, 0)
        self.active = y > 0
        return y

    def learn(self, gradient: Array, rate: float) -> Array:
        """Takes one step of gradient descent and returns the gradient at the input."""
        gradient = gradient * self.active
        along = (gradient * self.normal).mean(0)
        at_z = self.gamma / self.deviation * (gradient - gradient.mean(0) - self.normal * along)
        at_x: Array = at_z @ self.weight
        self.gamma -= rate * along * len(gradient)
        self.beta -= rate * gradient.sum(0)
        self.weight -= rate * (at_z.T @ self.x + DECAY * self.weight)
        return at_x

    def folded(self) -> tuple[Array, Array]:
        """The normalisation as a scale and a shift, from the statistics of the last forward pass."""
        scale = self.gamma / self.deviation
        return scale, self.beta - scale * self.mean


def train(x: Array, labels: NDArray[np.int64]) -> dict[str, Array]:
    random = np.random.default_rng(0)
    first, second = Hidden(WIDTHS[0], WIDTHS[1], random), Hidden(WIDTHS[1], WIDTHS[2], random)
    weight, bias = random.normal(0, 0.1, (WIDTHS[3], WIDTHS[2])), np.zeros(WIDTHS[3])
    for epoch in range(EPOCHS):
        rate = RATE * (1 + np.cos(np.pi * epoch / EPOCHS))
        for batch in np.array_split(random.permutation(len(x)), len(x) // BATCH):
            hidden = second.forward(first.forward(x[batch] + random.normal(0, NOISE, x[batch].shape)))
            odds = np.exp(hidden @ weight.T + bias)
            gradient = (odds / odds.sum(1, keepdims=True) - np.eye(WIDTHS[3])[labels[batch]]) / len(batch)
            first.learn(second.learn(gradient @ weight, rate), rate)
            weight -= rate * (gradient.T @ hidden + DECAY * weight)
            bias -= rate * gradient.sum(0)
    second.forward(first.forward(x))
    scale1, shift1 = first.folded()
    scale2, shift2 = second.folded()
    return {
        "weight1": first.weight,
        "scale1": scale1,
        "shift1": shift1,
        "weight2": second.weight,
        "bias2": shift2 / scale2,
        "scale2": scale2,
        "weight3": weight,
        "bias3": bias,
    }


def predict(net: dict[str, Array], images: Array) -> NDArray[np.intp]:
    x = (images - net["pixel_mean"]) * net["pixel_scale"]
    x = np.maximum(x @ net["weight1"].T * net["scale1"] + net["shift1"], 0)
    x = np.maximum((x @ net["weight2"].T + net["bias2"]) * net["scale2"], 0)
    digits: NDArray[np.intp] = (x @ net["weight3"].T + net["bias3"]).argmax(1)
    return digits


def print_array(c_type: str, name: str, values: Array) -> None:
    numbers = ", ".join(f"{value:.0f}" if value == round(value) else f"{value:#.7g}F" for value in values.flat)
    print(f"\nstatic const {c_type} {name}[] = {{")
    print(textwrap.fill(numbers, 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False))
    print("};")


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        images, labels, test_size=0.25, random_state=0, stratify=labels
    )
    mean, scale = seen.mean(0), 1 / (seen.std(0) + 1)
    net = {"pixel_mean": mean, "pixel_scale": scale} | train((seen - mean) * scale, seen_labels)
    right = int((predict(net, held_out) == held_out_labels).sum())
    print(f"{right} of {len(held_out)} held-out images right", file=sys.stderr)

    print("/* Written by train.py, which credits the source of the images and their labels. */")
    print("enum {{ PIXELS = {}, HIDDEN1 = {}, HIDDEN2 = {}, DIGITS = {} }};".format(*WIDTHS))
    print(f"enum {{ IMAGES = {len(held_out)}, RIGHT_IN_TRAINING_SCRIPT = {right} }};")
    for name, values in net.items():
        print_array("float", name, values)
    print_array("float", "images", held_out)
    print_array("uint8_t", "labels", held_out_labels)


if __name__ == "__main__":
    main()
