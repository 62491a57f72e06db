"""Jobs in the manner of public bug reports, which each one names. usage: reported.py JOB"""

import io
import random
import sys

import torch
from torch import nn

GPU = "cuda"


def convolutions(norm=nn.BatchNorm2d):
    layers = [nn.Conv2d(3, 32, 3), norm(32), nn.ReLU(), nn.Conv2d(32, 8, 3)]
    model = nn.Sequential(*layers).to(GPU)
    return model, torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)


def images(count=8, side=128):
    return torch.rand(count, 3, side, side).to(GPU)


def learn(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def feeds_its_state_back():
    """pytorch/pytorch#1887"""
    encoder = nn.GRU(512, 512).to(GPU)
    hidden = torch.randn(1, 512, 512).to(GPU)
    for _ in range(2000):
        _, hidden = encoder(hidden, hidden)


class Meter:
    total = 0

    def update(self, value):
        self.total = self.total + value


def meters_hold_tensors():
    """microsoft/SpareNet#12"""
    model, optimizer = convolutions()
    meters = Meter(), Meter()
    for _ in range(60):
        prediction = model(images())
        loss, distance = prediction.square().mean(), (prediction - 1).abs().mean()
        learn(optimizer, loss)
        meters[0].update(loss)
        meters[1].update(distance)
    return meters


def rises_in_first_steps():
    """pytorch/pytorch#1509"""
    torch.backends.cudnn.benchmark = True
    model, optimizer = convolutions()
    for _ in range(6):
        output = model(images(1, 512))
        learn(optimizer, output.mean())
    return model, output


def rollouts():
    """Khrylx/PyTorch-RL#2"""
    policy = nn.Sequential(nn.Linear(51, 128), nn.Tanh(), nn.Linear(128, 2)).to(GPU)
    optimizer = torch.optim.Adam(policy.parameters())
    for episode in range(8):
        steps = random.randint(20, 40) + 25 * episode
        actions = [policy(torch.rand(1024, 51).to(GPU)) for _ in range(steps)]
        learn(optimizer, torch.stack(actions).mean())
    return policy, actions


def with_metric(resets):
    from torchmetrics.classification import BinaryAUROC

    model, optimizer = convolutions()
    metric = BinaryAUROC(validate_args=False).to(GPU)
    for _ in range(3):
        for _ in range(15):
            learn(optimizer, model(images()).mean())
        with torch.no_grad():
            for _ in range(10):
                scores = model(images()).sigmoid()
                metric.update(scores, (scores > 0.5).long())
        metric.compute()
        if resets:
            metric.reset()
    return metric


def metric_is_reset():
    """Lightning-AI/pytorch-lightning#5733"""
    return with_metric(resets=True)


def metric_is_never_reset():
    """NRCan/geo-deep-learning#582"""
    return with_metric(resets=False)


def logs_each_loss():
    """Lightning-AI/pytorch-lightning#4556"""
    model, optimizer = convolutions()
    log = []
    for _ in range(150):
        loss = model(images(2, 32)).mean()
        learn(optimizer, loss)
        log.append({"loss": loss.detach()})
    return log


def joins_validation_outputs():
    """Lightning-AI/pytorch-lightning#8215"""
    model, optimizer = convolutions()
    for _ in range(20):
        learn(optimizer, model(images(8, 256)).mean())
    with torch.no_grad():
        outputs = [model(images(8, 256)) for _ in range(80)]
    return torch.cat(outputs).argmax(1)


def resumes_and_keeps_the_checkpoint():
    """karpathy/nanoGPT#236"""
    model = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(32)))
    saved = io.BytesIO()
    torch.save(model.state_dict(), saved)
    saved.seek(0)
    checkpoint = torch.load(saved, map_location=GPU)
    model.to(GPU).load_state_dict(checkpoint)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(3):
        learn(optimizer, model(torch.rand(4096, 2048).to(GPU)).mean())


class OwnNorm(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.register_buffer("variance", torch.ones(channels))

    def forward(self, x):
        self.variance = 0.9 * self.variance + 0.1 * x.var((0, 2, 3))
        return x - x.mean((0, 2, 3), keepdim=True)


def running_statistics_keep_the_graph():
    """pytorch/pytorch#20275"""
    model, optimizer = convolutions(OwnNorm)
    for _ in range(400):
        learn(optimizer, model(images()).mean())


def backward_makes_a_graph():
    """pytorch/pytorch#4661"""
    net = nn.Linear(30000, 1).to(GPU)
    data = torch.ones(100, 30000).to(GPU)
    for _ in range(200):
        rows = data[:10].clone().requires_grad_()
        net(rows).norm(2).backward(create_graph=True)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.cache = result = x * 2
        return result

    @staticmethod
    def backward(context, gradient):
        return gradient * 2


def context_holds_its_output():
    """dmlc/dgl#1060"""
    layer = nn.Linear(1024, 1024).to(GPU)
    for _ in range(40):
        Scale.apply(layer(torch.rand(2048, 1024).to(GPU))).sum().backward()


def batch_size_changes():
    """facebookresearch/fairseq#232"""
    model, optimizer = convolutions()
    for _ in range(60):
        batch = images(random.randint(1, 48), random.choice((64, 96, 128, 256)))
        learn(optimizer, model(batch).mean())
    return model, batch


def plans_of_every_length():
    """pytorch/pytorch#94893"""
    for _ in range(150):
        torch.fft.rfft(torch.rand(4, random.randint(20_000, 200_000)).to(GPU))


def a_few_plans():
    """cupy/cupy#4282"""
    import cupy

    for step in range(300):
        signal = cupy.sin(cupy.linspace(0, 1, 1000 * (1 + step % 12)))
        spectrum = cupy.fft.fft(signal)
    return spectrum


# What a job returns lives until Python ends, as a script's globals do.
random.seed(1)
kept = globals()[sys.argv[1]]()
