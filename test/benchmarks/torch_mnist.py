"""MNIST by a network whose only convolutions are quantum, beside a classical twin.

The network and the recipe were chosen with ``--validate``, which leaves the test set alone.
"""

import argparse
from time import perf_counter, process_time

import torch
from qiskit_ibm_runtime.fake_provider import FakeFez
from torch import nn

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import MNIST, duration, print_machine, print_table

EPOCHS, BATCH, HELD_OUT = 6, 64, 10_000


def network(convolution):
    return nn.Sequential(
        convolution(1, 8, kernel_size=4, stride=2),
        nn.MaxPool2d(2),
        convolution(8, 32, kernel_size=3),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def classical(*channels, **shape):
    return nn.Sequential(nn.Conv2d(*channels, **shape), nn.ReLU())


def load(validate):
    X, X_test, y, y_test = qn.datasets.load_mnist(
        MNIST, range(10), train_size=None, test_size=None, image_size=28
    )
    if validate:
        X, X_test, y, y_test = X[:-HELD_OUT], X[-HELD_OUT:], y[:-HELD_OUT], y[-HELD_OUT:]
    return [
        (torch.tensor(images, dtype=torch.float32).view(-1, 1, 28, 28), torch.tensor(labels))
        for images, labels in ((X, y), (X_test, y_test))
    ]


def shifted(images):
    """Each image moved by up to a pixel each way."""
    views = nn.functional.pad(images, (1, 1, 1, 1)).unfold(2, 28, 1).unfold(3, 28, 1)
    return views[torch.arange(len(images)), :, *torch.randint(3, (2, len(images)))]


def train(model, images, labels, rate, epochs):
    groups = [{"params": part.parameters()} for part in (model[:-1], model[-1])]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        [rate, 0.007],
        epochs * -(-len(images) // BATCH),
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(shifted(images[batch])), labels[batch]).backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def accuracy(model, images, labels):
    found = torch.cat([model(batch).argmax(1) for batch in images.split(250)])
    return f"{(found == labels).double().mean():.2%}"


def results(training, testing, epochs, seed):
    for name, convolution, rate in [
        ("classical twin", classical, 0.01),
        ("quantum", qn.torch.QuantumConv2d, 0.04),
    ]:
        torch.manual_seed(seed)
        wall, cpu = perf_counter(), process_time()
        model = network(convolution)
        train(model, *training, rate, epochs)
        times = duration(perf_counter() - wall), duration(process_time() - cpu)
        weights = sum(weight.numel() for weight in model.parameters())
        yield [name, f"{weights:,}", *times, accuracy(model, *testing)]
    heron = qn.noise.device_model(FakeFez())
    for name, options in [("", {}), (", 1,000 shots", {"shots": 1000, "seed": seed})]:
        noisy = qn.torch.using(model, noise=heron, **options)
        yield [f"its weights under a Heron's noise{name}", "", "", "", accuracy(noisy, *testing)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true", help="score held-out training images")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not MNIST.is_dir():
        print("Skipped: the MNIST files are not in ../shared/mnist.")
        return
    print_machine()
    score = "validation accuracy" if arguments.validate else "test accuracy"
    print_table(
        ["network", "weights", "training", "its CPU time", score],
        results(*load(arguments.validate), arguments.epochs, arguments.seed),
    )


if __name__ == "__main__":
    main()
