#include "profile/run/secret_names.hpp"

#include <algorithm>

#include "allocator/options/spelling.hpp"

namespace cudapool {
namespace {

// "--hfToken_2" is "hf" and "token".
std::vector<std::string> words_in_name(std::string_view name) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  std::string spaced;
  char previous = ' ';
  for (const char letter : name) {
    if (is_capital(letter) && is_small(previous)) spaced += ' ';
    spaced += is_small(letter) || is_capital(letter) ? letter : ' ';
    previous = letter;
  }
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, " ")) words.push_back(lower_case(word));
  return words;
}

bool ends_with_one_of(std::string_view word, std::initializer_list<std::string_view> ends) {
  return std::ranges::any_of(ends, [&](std::string_view end) { return word.ends_with(end); });
}

// As in --password-file.
bool is_about_a_secret(std::string_view last) {
  return is_one_of(last, {"file", "path", "dir", "name", "env", "stdin", "length", "type", "id"});
}

// As in HF_TOKEN_WRITE.
bool tells_one_from_another(std::string_view last) {
  return is_one_of(last, {"value", "string", "str", "b", "base", "hex", "prod", "dev", "test",
                          "read", "write", "old", "new"});
}

bool is_secret_anywhere(const std::string& word) {
  return ends_with_one_of(word, {"password", "passwords", "passwd", "passphrase", "secret",
                                 "secrets", "credential", "credentials", "apikey"});
}

// What makes a key, or several tokens, a means of access.
bool grants_access(std::string_view word) {
  return is_one_of(word, {"api", "access", "auth", "secret", "private", "license", "licence",
                          "account", "client", "master", "encryption", "signing", "ssh", "wandb"});
}

// Language models have tokens, and training has passes.
bool is_of_a_model(std::string_view word) {
  return is_one_of(
      word, {"eos",         "bos",         "eot",     "eod",      "pad",   "unk",     "sep",
             "cls",         "mask",        "stop",    "start",    "end",   "special", "max",
             "min",         "num",         "n",       "per",      "first", "last",    "next",
             "new",         "image",       "blank",   "tik",      "sub",   "input",   "output",
             "placeholder", "initializer", "forward", "backward", "two",   "single",  "multi"});
}

// As in --sort-key val_loss.
bool reads_like_a_field(std::string_view value) {
  constexpr std::size_t longest = 20;
  return value.size() <= longest &&
         value.find_first_not_of("abcdefghijklmnopqrstuvwxyz_./") == std::string_view::npos;
}

}  // namespace

bool names_a_secret(std::string_view name, std::string_view value) {
  if (value.empty() || is_one_of(value, {"true", "false", "none", "null", "0", "1"})) return false;
  std::vector<std::string> words = words_in_name(name);
  if (words.empty() || words.front() == "no" || is_about_a_secret(words.back())) return false;
  if (std::ranges::any_of(words, is_secret_anywhere)) return true;
  while (words.size() > 1 && tells_one_from_another(words.back())) words.pop_back();

  const std::string_view last = words.back();
  // The word before `end`, with or without a mark between them.
  const auto before = [&](std::string_view end) -> std::string_view {
    if (last != end) return last.substr(0, last.size() - end.size());
    return words.size() > 1 ? std::string_view{words[words.size() - 2]} : "";
  };
  if (last.ends_with("token")) return !is_of_a_model(before("token"));
  if (last == "pass") return !is_of_a_model(before("pass"));
  if (last.ends_with("tokens")) return grants_access(before("tokens"));
  if (last.ends_with("keys")) return grants_access(before("keys"));
  if (last == "key" && (words.size() == 1 || !reads_like_a_field(value))) return true;
  if (last.ends_with("key")) return grants_access(before("key"));
  return is_one_of(
      last, {"pw", "pwd", "creds", "auth", "authorization", "bearer", "cookie", "jwt", "pat"});
}

bool names_a_secret_in_a_url(std::string_view name, std::string_view value) {
  const std::string lower = lower_case(name);
  return is_one_of(lower, {"sig", "code", "awsaccesskeyid"}) || lower.ends_with("signature") ||
         names_a_secret(name, value);
}

}  // namespace cudapool
