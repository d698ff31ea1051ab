"""Sockeye's trainer, printing the target tokens of each update.

Sockeye's own log counts padded source tokens, which is not the benchmark's measure. This runs in
the peers' environment and takes the arguments of `python -m sockeye.train`.
"""

from sockeye import constants, data_io, train, training


class CountingTrainer(training.EarlyStoppingTrainer):
    def _step(self, batch: data_io.Batch) -> bool:
        updated: bool = super()._step(batch)
        labels = batch.labels[constants.TARGET_LABEL_NAME]
        print(f"target tokens: {int((labels != constants.PAD_ID).sum())}", flush=True)
        return updated


if __name__ == "__main__":
    training.EarlyStoppingTrainer = CountingTrainer
    train.main()
