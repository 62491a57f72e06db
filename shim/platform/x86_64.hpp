// All that is particular to the processor and its calling convention.
#pragma once

#include <cstdint>

#if !defined(__x86_64__)
#error "cudapool's entry points are written for x86-64"
#endif

// Exports `symbol` as a jump through the variable `pointer`.
#define CUDAPOOL_EXPORT_JUMP(symbol, pointer)                                                      \
  asm(".pushsection .text\n.p2align 5\n.globl " #symbol "\n.type " #symbol ", @function\n" #symbol \
      ":\n.cfi_startproc\nendbr64\njmp *" #pointer                                                 \
      "(%rip)\n.cfi_endproc\n"                                                                     \
      ".size " #symbol ", . - " #symbol "\n.p2align 5\n.popsection");

// Exports `symbol`, a function of two words, as a jump to whatever `router` gives for them. At any
// optimisation level, that function sees the caller's own return address.
#define CUDAPOOL_EXPORT_ROUTED(symbol, router)                                         \
  asm(".pushsection .text\n.globl " #symbol "\n.type " #symbol ", @function\n" #symbol \
      ":\n.cfi_startproc\nendbr64\n"                                                   \
      "push %rdi\n.cfi_adjust_cfa_offset 8\n"                                          \
      "push %rsi\n.cfi_adjust_cfa_offset 8\n"                                          \
      "sub $8, %rsp\n.cfi_adjust_cfa_offset 8\n"                                       \
      "call " #router                                                                  \
      "\n"                                                                             \
      "add $8, %rsp\n.cfi_adjust_cfa_offset -8\n"                                      \
      "pop %rsi\n.cfi_adjust_cfa_offset -8\n"                                          \
      "pop %rdi\n.cfi_adjust_cfa_offset -8\n"                                          \
      "jmp *%rax\n.cfi_endproc\n"                                                      \
      ".size " #symbol ", . - " #symbol "\n.popsection");

namespace cudapool {

// A call whose parameters after the first are not known. It does no harm to pass on more words
// than the caller gave.
using Word = std::uintptr_t;
template <typename Result, typename First>
using WithAnyParameters = Result(First, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

}  // namespace cudapool
