// Defines the _ptsz or _ptds form of a call from the plain form's own declaration.
#pragma once

#include <cstddef>
#include <tuple>

namespace cudapool::sim {

template <class Function>
struct Signature;

template <class Result, class... Parameters>
struct Signature<Result(Parameters...)> {
  using Returns = Result;
  template <std::size_t n>
  using Takes = std::tuple_element_t<n, std::tuple<Parameters...>>;
};

}  // namespace cudapool::sim

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SIM_PARAMETER(f, n) cudapool::sim::Signature<decltype(f)>::Takes<n> a##n
#define SIM_ARGUMENT(f, n) a##n
#define SIM_LIST_1(item, f) item(f, 0)
#define SIM_LIST_2(item, f) SIM_LIST_1(item, f), item(f, 1)
#define SIM_LIST_3(item, f) SIM_LIST_2(item, f), item(f, 2)
#define SIM_LIST_4(item, f) SIM_LIST_3(item, f), item(f, 3)
#define SIM_LIST_5(item, f) SIM_LIST_4(item, f), item(f, 4)
#define SIM_LIST_6(item, f) SIM_LIST_5(item, f), item(f, 5)
#define SIM_LIST_7(item, f) SIM_LIST_6(item, f), item(f, 6)
#define SIM_LIST_8(item, f) SIM_LIST_7(item, f), item(f, 7)
#define SIM_LIST_11(item, f) SIM_LIST_8(item, f), item(f, 8), item(f, 9), item(f, 10)

// Raises `flag`, a thread-local that the plain form takes down as it starts.
#define SIM_PER_THREAD_FORM(flag, f, suffix, arity)                       \
  extern "C" cudapool::sim::Signature<decltype(f)>::Returns f##_##suffix( \
      SIM_LIST_##arity(SIM_PARAMETER, f)) {                               \
    flag = true;                                                          \
    return f(SIM_LIST_##arity(SIM_ARGUMENT, f));                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
