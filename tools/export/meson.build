export_sources = files('perfetto.cpp', 'pickle_writer.cpp', 'torch.cpp')
