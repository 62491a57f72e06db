"""Lightning. usage: fitting.py JOB"""

import sys
import tempfile

import lightning
import torch
from lightning.pytorch.tuner import Tuner
from torch import nn
from torch.utils.data import DataLoader

GPU = "cuda"


class Regressor(lightning.LightningModule):
    def __init__(self, rows=256):
        super().__init__()
        self.rows = rows
        self.batch_size = 1
        self.net = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512))
        self.outputs = []

    def predict(self, batch):
        return self.net(torch.randn(len(batch) * self.rows, 512, device=self.device))

    def training_step(self, batch, _):
        loss = self.predict(batch).square().mean()
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch, _):
        self.outputs.append(self.predict(batch))

    def on_validation_epoch_end(self):
        self.log("mean", torch.cat(self.outputs).mean())
        self.outputs.clear()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

    def train_dataloader(self):
        return DataLoader(range(4096), self.batch_size)

    def val_dataloader(self):
        return DataLoader(range(4096), self.batch_size)


class Forgetful(Regressor):
    def on_validation_epoch_end(self):
        self.log("mean", self.outputs[-1].mean())


def trainer(epochs, batches):
    return lightning.Trainer(
        accelerator=GPU,
        devices=1,
        max_epochs=epochs,
        limit_train_batches=batches,
        limit_val_batches=batches,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        default_root_dir=tempfile.mkdtemp(),
    )


def fits():
    model = Regressor()
    trainer(4, 20).fit(model)
    return model


def tunes_its_batch():
    model, job = Regressor(4096), trainer(1, 4)
    Tuner(job).scale_batch_size(model, init_val=8)
    model.batch_size = 4
    job.fit(model)
    return model


def never_clears_outputs():
    model = Forgetful(1024)
    trainer(5, 15).fit(model)
    return model


# What a job returns lives until Python ends, as a script's globals do.
kept = globals()[sys.argv[1]]()
