#include "profile/run/secrets.hpp"

#include "allocator/options/spelling.hpp"
#include "test/catch.hpp"

namespace cudapool {
namespace {

// The arguments are parted by |.
std::string shown_for(std::string_view arguments) {
  std::vector<std::string> command{""};
  for (const char letter : arguments) {
    letter == '|' ? void(command.emplace_back()) : command.back().push_back(letter);
  }
  return join(without_secrets(command), "|");
}

// What lies between < and > must be masked, and nothing else.
void check_masking(std::initializer_list<std::string_view> examples) {
  for (const std::string_view example : examples) {
    std::string given;
    std::string expected;
    bool is_secret = false;
    for (const char letter : example) {
      if (letter == '<' || letter == '>') {
        is_secret = letter == '<';
        if (is_secret) expected += "***";
        continue;
      }
      given += letter;
      if (!is_secret) expected += letter;
    }
    CHECK(shown_for(given) == expected);
    CHECK(shown_for(expected) == expected);
  }
}

TEST_CASE("a value is masked if its name says that it is secret") {
  check_masking({"app|--token=<x>|in.dat", "--api-key|<x>|--steps|3", "HF_TOKEN=<x>",
                 "db.password=<two words>", "+wandb.apiKey=<x>", "-Dtrust.storePassword=<x>",
                 "PGPASSWORD=<x>", "AWS_SECRET_ACCESS_KEY=<a/b+c>", "--hftoken|<x>",
                 "--db-pass|<-abc>", "--key|<x>", "--openai-key|<9f8e7d>", "HF_TOKEN_WRITE=<x>",
                 "--api-keys=<a,b>", "--env=API_KEY_2=<x y>", "--set|a=1,secret=<x>",
                 "Server=db;Pwd=<x>;", "curl|-u|me:<x>", "-token|<x>"});
}

TEST_CASE("a header's credential is masked") {
  check_masking({"-H|Authorization: Bearer <x>|url", "--header=Authorization: Basic <eDp5>",
                 "X-Api-Key:<x>", "Cookie: <a=1; b=2>", "Authorization:|Bearer|<x>",
                 "--header|Bearer <x>"});
}

TEST_CASE("secrets are found inside a script and inside JSON") {
  check_masking({
      "sh|-c|HF_TOKEN=<x> python a.py --api-key <y> --steps 3",
      "bash|-lc|export TOKEN=<x>; app --password '<a b>' --secret=\"<c d>\" in",
      "sh|-c|curl -H 'Authorization: Bearer <x>' -u me:<y> host",
      "sh|-c|app '--password=<a b>' --token \\\n <a\\ b> in",
      "sh|-c|TOKEN= app --token --steps 3",
      "python|-c|login(token='<x>', user='me'); key = \"<y>\"",
      R"(--config|{"lr": 3, "api_key": "<a\"b>", "db": {"password":<123>,"port":5}})",
      R"({"credentials": <{"a": ["b"]}>, "headers": {"Authorization": "<Bearer x>"}})",
      R"(sh|-c|app --config "{\"token\": \"<a b>\", \"n\": 2}")",
      R"(["app", "--token", "<x>", "--steps", "3"])",
      R"({"token": "<cut sho>)",
  });
}

TEST_CASE("a URL loses its password and the credentials in its query") {
  check_masking({"postgres://me:<x>@db:5432/runs", "--cache=redis://:<p@ss>@host",
                 "s3://me:<a/b>@bucket/data", "https://<0123456789abcdef0123>@host/repo",
                 "a://me:<x>@one,b://me:<y>@two", "root:<x>@tcp(db)/runs",
                 "https://host/f?v=2&sig=<a%2B>&api_key=<x>#top",
                 "https://host/f?X-Amz-Credential=<x>&X-Amz-Signature=<y>&X-Amz-Expires=60",
                 "https://hooks.slack.com/services/<T0/B0/x>"});
}

TEST_CASE("a well-known kind of token is masked under any name") {
  check_masking({"<hf_abcdefghijklmnopqrstuvwxyz>", "--with=<sk-Example0Example0>", "<ghp_example>",
                 "id,<AKIAEXAMPLEEXAMPLE00>,x", "<eyJExampleExample0.e30.x-y>",
                 "-----BEGIN PRIVATE KEY-----<\nabc\n>"});
}

TEST_CASE("ordinary arguments stay as they are") {
  check_masking({"--max-tokens|512|--tokenizer|gpt2|--max_new_tokens=64|--tokens|9",
                 "--eos-token|[END]|--pad_token=x|--token-budget|8|--bytes-per-token|4",
                 "--token-file|t.txt|--password-stdin|in|--secret-name|db|--no-auth|in",
                 "--use_auth_token|True|--auth|--steps|3|--author|me|--monkey|2|--bypass|3",
                 "--sort-key|val_loss|--keys|a,b|--key-dim|64|--forward-pass|fused",
                 "hf_transformers_cache|sk-learn-model|task-0123456789abcdef|ASIA_2024",
                 "https://host:8000/a@b?page=2|ssh://git@host/repo|http://auth:80/|me@host:dir",
                 "image:tag@sha256:00|python|-u|train.py|--signature|serving|token.json||-"});
}

TEST_CASE("a message loses the secrets of the command that it quotes") {
  CHECK(message_without_secrets("cannot run HF_TOKEN=x: No such file") ==
        "cannot run HF_TOKEN=***: No such file");
  CHECK(message_without_secrets("hunter2 was refused", {"app", "--password", "hunter2"}) ==
        "*** was refused");
}

TEST_CASE("an argument that was cut short anywhere keeps its secrets masked") {
  const std::string whole = R"(a --token "ZZ" {\"pw\": \"ZZ\"} 'Cookie: ZZ' ?key=ZZ&pwd=\ZZ\)";
  for (std::size_t length = 0; length <= whole.size(); ++length) {
    CHECK(shown_for(whole.substr(0, length)).find('Z') == std::string::npos);
  }
}

}  // namespace
}  // namespace cudapool
