#include "profile/run/secrets.hpp"

#include <algorithm>
#include <array>

#include "allocator/options/spelling.hpp"
#include "profile/run/secret_names.hpp"

namespace cudapool {
namespace {

constexpr std::string_view secret_mask = "***";
constexpr std::string_view blank_marks = " \t\r\n";
constexpr std::string_view quote_marks = "\"'";

// Each is a piece of the text that it was found in.
using Secrets = std::vector<std::string_view>;

bool is_among_marks(char letter, std::string_view marks) {
  return marks.find(letter) != std::string_view::npos;
}

bool is_letter_or_digit(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9');
}

bool is_in_a_name(char letter) {
  return is_letter_or_digit(letter) || is_among_marks(letter, "_-.");
}

std::string_view leading(std::string_view text, bool (*belongs)(char)) {
  return text.substr(0, std::ranges::find_if_not(text, belongs) - text.begin());
}

std::string_view up_to(std::string_view text, std::string_view marks) {
  return text.substr(0, text.find_first_of(marks));
}

std::string_view past(std::string_view text, std::string_view marks) {
  return text.substr(std::min(text.find_first_not_of(marks), text.size()));
}

std::string_view after(std::string_view text, std::string_view piece) {
  return text.substr(piece.data() + piece.size() - text.data());
}

// Up to the first `quote` that has `escapes` backslashes before it. A string inside another string
// has its quotes escaped.
std::string_view inside_quotes(std::string_view text, char quote, std::size_t escapes) {
  std::size_t backslashes = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == quote && backslashes == escapes) return text.substr(0, at - escapes);
    backslashes = text[at] == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

std::string_view with_its_brackets(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (is_among_marks(text[at], "[{")) ++depth;
    if (is_among_marks(text[at], "]}") && --depth == 0) return text.substr(0, at + 1);
  }
  return text;
}

// As a shell reads it, but for the punctuation that follows it in a script, a list or a sentence.
std::string_view shell_word(std::string_view text) {
  std::size_t end = 0;
  for (; end < text.size() && !is_among_marks(text[end], blank_marks); ++end) {
    if (text[end] == '\\') ++end;
    if (end >= text.size() || !is_among_marks(text[end], quote_marks)) continue;
    const std::size_t closing = text.find(text[end], end + 1);
    if (closing == std::string_view::npos || text[end - 1] == ',') break;
    end = closing;
  }
  text = text.substr(0, end);
  return text.substr(0, text.find_last_not_of(";,:)]}") + 1);
}

constexpr std::size_t longest_scheme = 6;
bool is_a_scheme(std::string_view word) { return is_one_of(word, {"bearer", "basic", "token"}); }

// The value that `text` begins with, without its quotes.
std::string_view value_at(std::string_view text) {
  if (text.empty()) return text;
  if (is_among_marks(text.front(), "[{")) return with_its_brackets(text);
  const std::string_view quoted = past(text, "\\");
  if (quoted.empty() || !is_among_marks(quoted.front(), quote_marks)) return shell_word(text);
  return inside_quotes(quoted.substr(1), quoted.front(), text.size() - quoted.size());
}

bool is_a_flag(std::string_view word) {
  return word.starts_with("--") || (word.starts_with('-') && word.size() == 2);
}

// `name` is a piece of `text`. If it opens an argument, its value needs no quotes around blanks.
std::string_view value_of(std::string_view name, std::string_view text, bool opens_argument) {
  const char before = name.data() != text.data() ? name.data()[-1] : ' ';
  const std::string_view rest = after(text, name);
  if (is_among_marks(before, "?&") && rest.starts_with('=')) {
    const std::string_view value = up_to(rest.substr(1), "&#\"' \t\r\n");
    if (!value.empty()) return value;
  }
  const bool is_quoted = is_among_marks(before, quote_marks);
  const bool quote_ends = is_quoted && past(rest, "\\").starts_with(before);
  const std::string_view sign = past(quote_ends ? past(rest, "\\").substr(1) : rest, blank_marks);
  const bool is_spaced = sign.data() != rest.data();
  const bool is_assigned = sign.starts_with('=') || (sign.starts_with(':') && before != '/');
  if (!is_assigned) {
    if (!is_spaced || !(name.starts_with('-') || is_one_of(name, {"bearer"}))) return {};
    const std::string_view value = value_at(past(sign, ", \t\r\n\\"));
    return is_a_flag(value) ? std::string_view{} : value;
  }
  // In a script, TOKEN= followed by a blank sets nothing.
  const bool is_tight = sign.starts_with('=') && !is_spaced;
  std::string_view value = is_tight ? sign.substr(1) : past(sign.substr(1), blank_marks);
  if (const std::string_view word = up_to(value.substr(0, longest_scheme + 1), " ");
      !is_tight && is_a_scheme(word))
    value = past(after(value, word), " ");
  if (opens_argument) return value;
  const bool opens_a_string = !value.empty() && is_among_marks(value.front(), "\\\"'");
  return is_quoted && !quote_ends && !opens_a_string ? up_to(value, {&before, 1}) : value_at(value);
}

void find_named_values(std::string_view text, bool opens_argument, Secrets& found) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view name = leading(rest, is_in_a_name);
    const bool is_in_url = name.data() != text.data() && is_among_marks(name.data()[-1], "?&");
    const auto is_secret = is_in_url ? names_a_secret_in_a_url : names_a_secret;
    if (name.empty() && !is_among_marks(rest.front(), "+=")) opens_argument = false;
    rest.remove_prefix(std::max<std::size_t>(name.size(), 1));
    // An ordinary name's value is not skipped, since it may hold other names.
    if (name.empty() || !is_secret(name, secret_mask)) continue;
    const std::string_view value = value_of(name, text, opens_argument);
    if (value.empty()) continue;
    if (is_secret(name, value)) found.push_back(value);
    rest = after(text, value);
  }
}

// user:password@host, with or without a scheme before it.
void find_password(std::string_view word, Secrets& found) {
  constexpr std::size_t longest_user = 19;  // a token may stand in a user's place
  const std::size_t scheme = word.find("://");
  const bool is_url = scheme != std::string_view::npos;
  if (is_url) word.remove_prefix(scheme + 3);
  std::size_t end = up_to(word, "/?#").rfind('@');
  const std::size_t colon = up_to(word, "/?#").find(':');
  // People leave a slash in a password unescaped. A port or an IPv6 address is no password.
  if (is_url && end == std::string_view::npos && colon != std::string_view::npos &&
      !word.starts_with('[') && !past(up_to(word.substr(colon + 1), "/?#"), "0123456789").empty())
    end = word.find('@', colon);
  if (end == std::string_view::npos || word.substr(end).starts_with("@sha256:")) return;
  if (is_url && std::min(colon, end) > longest_user) {
    found.push_back(word.substr(0, end));
  } else if (colon < end) {
    found.push_back(word.substr(colon + 1, end - colon - 1));
  }
}

void find_passwords(std::string_view text, Secrets& found) {
  std::string_view previous;
  for (std::string_view word : split(text, " \t\r\n\"'")) {
    const bool names_a_user = is_one_of(previous, {"-u", "--user"}) || word.starts_with("--user=");
    if (const std::size_t colon = word.find(':'); names_a_user && colon != std::string_view::npos)
      found.push_back(word.substr(colon + 1));
    previous = word;
    // One word may hold several URLs.
    for (std::size_t next = 0; next != std::string_view::npos; word.remove_prefix(next)) {
      next = word.find("://", std::min(word.find("://"), word.size()) + 1);
      find_password(word.substr(0, next), found);
      if (next == std::string_view::npos) break;
    }
  }
}

// hf_hub_cache is a name, and hf_ with a long unbroken run after it is a token.
bool looks_random(std::string_view text) {
  constexpr std::size_t shortest_mixed = 12;
  constexpr std::size_t shortest_plain = 20;
  return std::ranges::any_of(split(text, "_-."), [](std::string_view run) {
    const bool is_mixed = !past(run, "abcdefghijklmnopqrstuvwxyz").empty();
    return run.size() >= (is_mixed ? shortest_mixed : shortest_plain);
  });
}

bool has_a_tokens_shape(std::string_view name) {
  // These are the starts of ordinary names too.
  constexpr std::array common{"hf_",  "sk-",  "sk_",  "rk_", "gsk_", "r8_",  "npm_",  "pypi-",
                              "xai-", "AKIA", "ASIA", "eyJ", "dapi", "hvs.", "ya29.", "AIza"};
  constexpr std::array unique{"ghp_",        "gho_",     "ghu_",     "ghs_",  "ghr_",
                              "github_pat_", "glpat-",   "xoxb-",    "xoxp-", "nvapi-",
                              "sk-ant-",     "sk-proj-", "wandb_v1_"};
  const auto begins = [&](std::string_view start) { return name.starts_with(start); };
  const auto* const start = std::ranges::find_if(common, begins);
  return std::ranges::any_of(unique, begins) ||
         (start != common.end() && looks_random(name.substr(std::string_view{*start}.size())));
}

void find_tokens(std::string_view text, Secrets& found) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view name = leading(rest, is_in_a_name);
    if (has_a_tokens_shape(name)) found.push_back(name);
    rest.remove_prefix(std::max<std::size_t>(name.size(), 1));
  }
  // Whoever has a webhook's path can post to it.
  for (const std::string_view start : {"hooks.slack.com/services/", "/api/webhooks/"}) {
    for (std::size_t at = text.find(start); at != std::string_view::npos;) {
      found.push_back(up_to(text.substr(at + start.size()), "\"' \t\r\n"));
      at = text.find(start, at + start.size() + found.back().size());
    }
  }
  constexpr std::string_view heading = "PRIVATE KEY-----";
  if (const std::size_t at = text.find(heading); at != std::string_view::npos)
    found.push_back(text.substr(at + heading.size()));
}

Secrets secrets_in(std::string_view text, bool is_argument) {
  Secrets found;
  find_named_values(text, is_argument, found);
  find_passwords(text, found);
  find_tokens(text, found);
  return found;
}

Secrets secrets_in(const std::vector<std::string>& command, std::size_t index) {
  const std::string_view word = command[index];
  const std::string_view previous = index != 0 ? std::string_view{command[index - 1]} : "";
  const std::string_view name = leading(previous, is_in_a_name);
  const bool is_flag = name.starts_with('-') && name == previous;
  const bool is_header = after(previous, name) == ":" || is_one_of(previous, {"bearer"});
  if ((is_flag || is_header) && !is_a_flag(word) && !is_a_scheme(word) &&
      names_a_secret(name, word))
    return {word};
  const std::size_t colon = word.find(':');
  if (is_one_of(previous, {"-u", "--user"}) && colon != std::string_view::npos)
    return {word.substr(colon + 1)};
  const bool is_script = is_one_of(previous, {"-c", "-lc", "-ec", "-xc", "-ic", "-euc"});
  return secrets_in(word, !is_script);
}

std::string masked(std::string_view text, Secrets secrets) {
  std::erase(secrets, "");
  std::ranges::sort(secrets, {}, [](std::string_view secret) { return secret.data(); });
  std::string result;
  std::size_t done = 0;
  for (const std::string_view secret : secrets) {
    const auto begin = static_cast<std::size_t>(secret.data() - text.data());
    if (begin >= done) result.append(text.substr(done, begin - done)).append(secret_mask);
    done = std::max(done, begin + secret.size());
  }
  return result.append(text.substr(done));
}

}  // namespace

std::vector<std::string> without_secrets(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  words.reserve(command.size());
  for (std::size_t index = 0; index < command.size(); ++index)
    words.push_back(masked(command[index], secrets_in(command, index)));
  return words;
}

std::string message_without_secrets(std::string_view message,
                                    const std::vector<std::string>& command) {
  // Anything shorter would be found in ordinary words.
  constexpr std::size_t shortest_sought = 4;
  Secrets found = secrets_in(message, false);
  for (std::size_t index = 0; index < command.size(); ++index) {
    for (const std::string_view secret : secrets_in(command, index)) {
      if (secret.size() < shortest_sought) continue;
      for (auto at = message.find(secret); at != message.npos; at = message.find(secret, at + 1))
        found.push_back(message.substr(at, secret.size()));
    }
  }
  return masked(message, std::move(found));
}

}  // namespace cudapool
