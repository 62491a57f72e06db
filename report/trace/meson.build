own_reader_sources = files('format.cpp', 'own_reader.cpp', 'reader.cpp', 'records.cpp', 'texts.cpp')
report_sources += own_reader_sources + files('writer.cpp')
