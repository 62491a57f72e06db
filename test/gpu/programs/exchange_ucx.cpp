// The exchange through UCX's tagged messages, between this process and a child.
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "exchange.hpp"

namespace {

class UcxLink {
 public:
  // The two ends swap their addresses over `socket`.
  explicit UcxLink(int socket) : socket_{socket} {
    ucp_params_t features{};
    features.field_mask = UCP_PARAM_FIELD_FEATURES;
    features.features = UCP_FEATURE_TAG;
    ucp_context_h context = nullptr;
    MUST(ucp_init(&features, nullptr, &context));
    const ucp_worker_params_t defaults{};
    MUST(ucp_worker_create(context, &defaults, &worker_));
    ucp_address_t* own = nullptr;
    size_t bytes = 0;
    MUST(ucp_worker_get_address(worker_, &own, &bytes));
    std::vector<char> other(1 << 16);
    MUST(write(socket, own, bytes) <= 0 || read(socket, other.data(), other.size()) <= 0);
    ucp_ep_params_t peer{};
    peer.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    peer.address = reinterpret_cast<ucp_address_t*>(other.data());
    MUST(ucp_ep_create(worker_, &peer, &endpoint_));
  }

  void send(void* buffer, size_t bytes) {
    finish(ucp_tag_send_nbx(endpoint_, buffer, bytes, 0, &plain_));
  }
  void receive(void* buffer, size_t bytes) {
    finish(ucp_tag_recv_nbx(worker_, buffer, bytes, 0, 0, &plain_));
  }

  // Neither end may leave while the other still needs its answers.
  void part() {
    char word = 0;
    MUST(write(socket_, &word, 1) != 1);
    while (recv(socket_, &word, 1, MSG_DONTWAIT) < 0) ucp_worker_progress(worker_);
  }

 private:
  void finish(ucs_status_ptr_t request) {
    MUST(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : 0);
    if (request == nullptr) return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    MUST(ucp_request_check_status(request));
    ucp_request_free(request);
  }

  int socket_;
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
  ucp_request_param_t plain_{};
};

}  // namespace

int main() {
  int ends[2];
  MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
  const bool is_child = fork() == 0;
  close(ends[is_child ? 0 : 1]);
  MUST(cudaFree(nullptr));
  UcxLink link{ends[is_child ? 1 : 0]};
  Exchange{link, is_child}.run();
  link.part();
  int status = 0;
  if (!is_child) wait(&status);
  return status == 0 ? 0 : 1;
}
