// Linked to a call that begins a capture, and that no driver has yet.
extern "C" [[gnu::weak]] int cuStreamBeginLaterCapture(void* stream);

extern "C" int begin_later_capture(void* stream) { return cuStreamBeginLaterCapture(stream); }
