"""PyTorch with a loop of its own. usage: plain.py JOB"""

import collections
import copy
import random
import sys

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

GPU = "cuda"
MIB = 1 << 20


def mlp(layers=3, width=512):
    pairs = [(nn.Linear(width, width), nn.ReLU()) for _ in range(layers)]
    return nn.Sequential(*(module for pair in pairs for module in pair)).to(GPU)


def encoder(layers=2, width=256):
    layer = nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True)
    return nn.TransformerEncoder(layer, layers).to(GPU)


def batch(*shape):
    return torch.randn(*shape, device=GPU)


def train_step(model, optimizer, inputs):
    optimizer.zero_grad()
    outputs = model(inputs)
    outputs.square().mean().backward()
    optimizer.step()
    return outputs


def trainable(model):
    return model, torch.optim.Adam(model.parameters())


def train():
    model, optimizer = trainable(mlp())
    for _ in range(120):
        train_step(model, optimizer, batch(256, 512))
    return model, optimizer


def resnet_with_validation():
    from torchvision.models import resnet18

    model = resnet18().to(GPU)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(3):
        model.train()
        for _ in range(4):
            train_step(model, optimizer, batch(16, 3, 64, 64))
        model.eval()
        with torch.no_grad():
            for _ in range(3):
                model(batch(32, 3, 64, 64)).argmax(1).cpu()
    return model, optimizer


def replay_buffer():
    model, optimizer = trainable(mlp(2))
    memory = collections.deque(maxlen=150)
    for step in range(450):
        with torch.no_grad():
            memory.append(model(batch(random.randint(64, 512), 512)))
        if step >= 32 and step % 4 == 0:
            train_step(model, optimizer, torch.cat(random.sample(list(memory), 4)))
    return model, memory


def ragged_batches():
    model, optimizer = trainable(encoder())
    for _ in range(50):
        outputs = train_step(model, optimizer, batch(16, random.randint(16, 400), 256))
    return model, optimizer, outputs


def longer_and_longer():
    model, optimizer = trainable(encoder())
    for step in range(40):
        outputs = train_step(model, optimizer, batch(16, 32 + 8 * step, 256))
    return model, optimizer, outputs


def preloaded_dataset():
    samples = [torch.ones(512, 512, dtype=torch.uint8).to(GPU).float() / 255 for _ in range(300)]
    model, optimizer = trainable(mlp())
    for sample in samples[:100]:
        train_step(model, optimizer, sample)
    return model, samples


def dataset_cached_in_first_epoch():
    model, optimizer = trainable(mlp(2))
    cache = {}
    for _ in range(3):
        for index in range(60):
            if index not in cache:
                cache[index] = torch.ones(1024, 512).to(GPU) / 2, torch.ones(1024).to(GPU)
            train_step(model, optimizer, cache[index][0])
    return model, cache


def averaged_weights():
    model, optimizer = trainable(mlp(20))
    average = None
    for step in range(24):
        model(batch(256, 512)).sum().backward()
        if step % 4 == 3:
            optimizer.step()
            optimizer.zero_grad()
        if step == 15:
            average = [weight.detach().half().float() for weight in model.parameters()]
    return model, optimizer, average, copy.deepcopy(model)


def predictions_of_each_epoch():
    model, optimizer = trainable(mlp(2))
    for _ in range(4):
        for _ in range(25):
            train_step(model, optimizer, batch(256, 512))
        predictions = []
        with torch.no_grad():
            for _ in range(30):
                predictions.append(model(batch(512, 512)))
        torch.cat(predictions).mean().item()
    return model, predictions


class Checkpointed(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(mlp(2) for _ in range(24))

    def forward(self, x):
        for block in self.blocks:
            x = x + checkpoint(block, x, use_reentrant=False)
        return x


def checkpointed():
    model, optimizer = trainable(Checkpointed())
    for _ in range(3):
        train_step(model, optimizer, batch(2048, 512))
    return model, optimizer


def one_pass():
    model = mlp(32)
    return model, model(batch(4096, 512))


def truncated_recurrence():
    cell, optimizer = trainable(nn.GRUCell(256, 256).to(GPU))
    state = batch(256, 256)
    for _ in range(12):
        state = state.detach()
        for _ in range(35):
            state = cell(batch(256, 256), state)
        optimizer.zero_grad()
        state.sum().backward()
        optimizer.step()
    return cell, state


def largest_batch(model, optimizer):
    rows = 1 << 20
    while True:
        try:
            train_step(model, optimizer, batch(rows, 512))
            return rows
        except torch.OutOfMemoryError:
            rows //= 2


def batch_finder():
    model, optimizer = trainable(mlp(8))
    rows = largest_batch(model, optimizer) // 2
    for _ in range(20):
        train_step(model, optimizer, batch(rows, 512))
    return model


def keeps_outputs():
    model, optimizer = trainable(mlp())
    history = []
    for _ in range(100):
        history.append(train_step(model, optimizer, batch(1024, 512)).detach() * 2)
    return history


def sums_loss_with_its_graph():
    model, optimizer = trainable(encoder(6))
    for _ in range(5):
        train_step(model, optimizer, batch(16, 256, 256))
    total = 0
    for _ in range(40):
        total += model(batch(16, 256, 256)).square().mean()


def concatenates_predictions():
    model = mlp()
    predictions = torch.empty(0, 512, device=GPU)
    with torch.no_grad():
        for _ in range(200):
            predictions = torch.cat([predictions, model(batch(8192, 512))])


def leaks_then_evaluates():
    model, optimizer = trainable(mlp(2))
    history = []
    for _ in range(300):
        history.append(train_step(model, optimizer, batch(2048, 512)).detach().clone())
    with torch.no_grad():
        for _ in range(150):
            model(batch(2048, 512)).sum().item()
    return history


def hook_keeps_features():
    model, optimizer = trainable(mlp(4))
    features = []
    model[3].register_forward_hook(lambda module, inputs, output: features.append(output.detach()))
    for _ in range(80):
        train_step(model, optimizer, batch(1024, 512))


def snapshot_of_each_epoch():
    model, optimizer = trainable(mlp(3, 1024))
    snapshots = []
    for _ in range(12):
        for _ in range(10):
            train_step(model, optimizer, batch(64, 1024))
        snapshots.append({name: value.clone() for name, value in model.state_dict().items()})
    return snapshots


def state_never_detached():
    cell = nn.GRUCell(1024, 1024).to(GPU)
    state = batch(2048, 1024)
    for _ in range(60):
        state = cell(batch(2048, 1024), state)
        state.sum().backward(retain_graph=True, inputs=[cell.bias_hh])


def first_pass_too_large():
    mlp(24, 2048)(batch(16384, 2048))


class Stack(nn.Module):
    def __init__(self, layers, width):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))

    def forward(self, x):
        for layer in self.layers:
            x = functional.gelu(layer(x))
        return x


def gradients_too_large():
    model, optimizer = trainable(Stack(80, 2048).to(GPU))
    train_step(model, optimizer, batch(64, 2048))


def optimizer_too_large():
    model, optimizer = trainable(Stack(40, 2048).to(GPU))
    train_step(model, optimizer, batch(64, 2048))


def weights_too_large():
    return [nn.Linear(4096, 4096, device=GPU) for _ in range(48)]


def one_long_batch():
    model, optimizer = trainable(Stack(24, 512).to(GPU))
    for step in range(30):
        train_step(model, optimizer, batch(512 if step < 25 else 40000, 512))


def finder_then_fatal():
    model, optimizer = trainable(mlp(8))
    rows = largest_batch(model, optimizer)
    for _ in range(5):
        train_step(model, optimizer, batch(rows // 2, 512))
    model(batch(4 * rows, 512))


def own_cap():
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(1536 * MIB / total)
    model, optimizer = trainable(mlp(12))
    for rows in (256, 256, 256, 100000):
        train_step(model, optimizer, batch(rows, 512))


def fragmented():
    spacers = [torch.empty(20 * MIB, dtype=torch.uint8, device=GPU) for _ in range(90)]
    spacers.clear()
    small = [torch.empty(5 * MIB, dtype=torch.uint8, device=GPU) for _ in range(360)]
    small = small[::4]
    return small, torch.empty(600 * MIB, dtype=torch.uint8, device=GPU)


def captured(model, inputs):
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model(inputs[:8]).sum().backward()
    torch.cuda.current_stream().wait_stream(stream)
    model.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(inputs).sum().backward()
    return graph


def graph_replays():
    model, inputs = mlp(6), batch(1024, 512)
    graph = captured(model, inputs)
    for _ in range(200):
        inputs.copy_(batch(1024, 512))
        graph.replay()
    return model, graph


def graph_pool_in_the_way():
    model, inputs = mlp(10), batch(32768, 512)
    graph = captured(model, inputs)
    graph.replay()
    return torch.empty(1400 * MIB, dtype=torch.uint8, device=GPU)


def compiled():
    model, optimizer = trainable(torch.compile(mlp(2)))
    for _ in range(100):
        train_step(model, optimizer, batch(256, 512))
    return model


def compiled_with_graphs():
    model = torch.compile(mlp(2), mode="reduce-overhead")
    with torch.no_grad():
        for step in range(120):
            model(batch(128 << step % 3, 512)).sum().item()
    return model


def compiled_keeps_outputs():
    model = torch.compile(mlp(2))
    with torch.no_grad():
        return [model(batch(1024, 512)) for _ in range(150)]


# What a job returns lives until Python ends, as a script's globals do.
random.seed(1)
kept = globals()[sys.argv[1]]()
