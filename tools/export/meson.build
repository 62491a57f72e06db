export_sources = files('perfetto.cpp', 'pickle_writer.cpp', 'snapshot.cpp', 'torch.cpp')
