"""The estimators' defaults beside the plain baselines, on random 70/30 splits.

python -m benchmarks.dendritic_tables DATA_DIR [--polish N] [--generations N] [TABLE...]
"""

import time
from pathlib import Path

import click
import numpy as np
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

import evofarm
from evo_coordinator.data import load_dataset
from evo_lab.dendritic.scores import baselines
from evo_lab.dendritic.tasks import TASKS


def paper_task(name):
    return lambda folder: [TASKS[name].load(folder).split(seed) for seed in range(51)]


def table(make, splits=3):
    def parts(seed):
        inputs, test_inputs, targets, test_targets = train_test_split(
            *make(), test_size=0.3, random_state=seed
        )
        return inputs, targets, test_inputs, test_targets

    return lambda _: map(parts, range(splits))


def mnist():
    split = load_dataset("mnist-sample").dataset.train
    return split.images.reshape(len(split.images), -1), split.labels


def classes(rows, columns, count, informative):
    return datasets.make_classification(
        rows, columns, n_informative=informative, n_classes=count, class_sep=2, random_state=7
    )


TABLES = {
    "cancer": ("AUC", paper_task("cancer")),
    "heart": ("AUC", paper_task("heart")),
    "1000-columns": ("AUC", table(lambda: classes(2000, 1000, 2, 10))),
    "26-classes": ("accuracy", table(lambda: classes(5000, 16, 26, 10), 1)),
    "mnist": ("accuracy", table(mnist, 1)),
    "friedman3": ("R2", table(lambda: datasets.make_friedman3(2000, noise=0.1, random_state=7))),
    "linear": (
        "R2",
        table(lambda: datasets.make_regression(2000, 60, n_informative=50, random_state=7)),
    ),
}
SCORES = {
    "AUC": lambda actual, found: metrics.roc_auc_score(actual, found[:, 1]),
    "accuracy": lambda actual, found: np.mean(found.argmax(axis=1) == actual),
    "R2": metrics.r2_score,
}


@click.command()
@click.argument("data_dir", type=Path)
@click.argument("names", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--polish", type=int)
@click.option("--generations", type=int)
def main(data_dir, names, **options):
    options = {name: value for name, value in options.items() if value is not None}
    evofarm.DendriticRegressor(generations=1).fit([[0], [1]], [0, 1])  # loads the kernels
    print("table: score of the neuron, the linear model and boosting; synapses a neuron; CPU time")
    for name in names or TABLES:
        (score, splits), rows = TABLES[name], []
        kind = evofarm.DendriticRegressor if score == "R2" else evofarm.DendriticClassifier
        for seed, (inputs, targets, test_inputs, actual) in enumerate(splits(data_dir)):
            began = time.process_time()
            model = kind(random_state=seed, **options).fit(inputs, targets)
            seconds = time.process_time() - began
            found = [getattr(model, "predict_proba", model.predict)(test_inputs)]
            found += baselines(inputs, targets, test_inputs, score != "R2").values()
            sizes = [sum(len(b.synapses) for b in one.branches) for one in model.model_.neurons]
            rows.append([*(SCORES[score](actual, one) for one in found), np.mean(sizes), seconds])
        print(
            "{}: {} {:.3f} {:.3f} {:.3f}; {:.0f}; {:.2f} s".format(name, score, *np.mean(rows, 0))
        )


if __name__ == "__main__":
    main()
