#include "tools/page/page.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "allocator/options/printable.hpp"
#include "report/json.hpp"
#include "report/site_names.hpp"
#include "report/totals.hpp"
#include "tools/page/template.hpp"

namespace cudapool {
namespace {

using PageJson = nlohmann::json;

constexpr std::size_t most_page_sites = 1000;  // in one list
constexpr std::size_t most_page_frames = 64;
constexpr std::size_t longest_page_name = 400;

double in_seconds(std::int64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

// The page would show any text as text, but marks that reorder it could still mislead.
void fit_for_page(std::vector<Frame>& frames) {
  frames.resize(std::min(frames.size(), most_page_frames));
  for (Frame& frame : frames) {
    frame.function = bare_function(frame.function);
    for (std::string* text : {&frame.function, &frame.file, &frame.module})
      *text = printable(*text, longest_page_name);
  }
}

void fit_for_page(std::vector<Leak>& sites) {
  sites.resize(std::min(sites.size(), most_page_sites));
  for (Leak& site : sites) fit_for_page(site.frames);
}

// Each stack and each frame once, by number. Stack 0 is empty, and stands for any past the budget.
class PageStacks {
 public:
  explicit PageStacks(const TraceFacts& facts) : facts_{facts} {}

  std::size_t number_of(SiteId site) {
    const auto [known, is_new] = numbers_.try_emplace(site, 0);
    const auto recorded = facts_.sites.find(site);
    if (!is_new || recorded == facts_.sites.end()) return known->second;
    overflowed_ = spent_ > budget;
    if (overflowed_) return 0;
    std::vector<Frame> frames = recorded->second;
    fit_for_page(frames);
    PageJson& stack = stacks_.emplace_back(PageJson::array());
    for (const Frame& frame : frames) stack.push_back(frame_number(frame));
    return known->second = stacks_.size() - 1;
  }

  [[nodiscard]] bool overflowed() const { return overflowed_; }
  [[nodiscard]] const PageJson& frames() const { return frames_; }
  [[nodiscard]] const PageJson& stacks() const { return stacks_; }

 private:
  static constexpr Bytes budget = 4_MiB;

  std::size_t frame_number(const Frame& frame) {
    PageJson entry{{"function", frame.function},
                   {"file", frame.file},
                   {"line", frame.line},
                   {"module", frame.module},
                   {"offset", frame.offset}};
    const auto [known, is_new] = frame_numbers_.try_emplace(entry.dump(), frames_.size());
    if (is_new) frames_.push_back(std::move(entry));
    spent_ += 6 + (is_new ? known->first.size() : 0);
    return known->second;
  }

  const TraceFacts& facts_;
  std::map<SiteId, std::size_t> numbers_;
  std::map<std::string, std::size_t> frame_numbers_;
  PageJson frames_ = PageJson::array();
  PageJson stacks_ = PageJson::array({PageJson::array()});
  Bytes spent_ = 0;
  bool overflowed_ = false;
};

// The report has judged which sites keep growing, and names them by their frames.
std::set<SiteId> growing_sites(const Report& report, const TraceFacts& facts) {
  std::set<std::string> keys;
  for (const Leak& leak : report.leaks) {
    if (leak.growing) keys.insert(frames_key(leak.frames));
  }
  std::set<SiteId> sites;
  if (keys.contains(frames_key({}))) sites.insert(SiteId::none);
  for (const auto& [site, frames] : facts.sites) {
    if (keys.contains(frames_key(frames))) sites.insert(site);
  }
  return sites;
}

class HistoryWriter {
 public:
  explicit HistoryWriter(const PageContent& content)
      : history_{*content.history},
        stacks_{*content.facts},
        growing_{growing_sites(content.report, *content.facts)} {}

  PageJson write() {
    // The lists come first, so that their stacks are the last to be left out.
    PageJson spaces = PageJson::array();
    for (const auto& [space, past] : history_.spaces()) {
      spaces.push_back({{"name", name_of(space)},
                        {"seconds", in_seconds(history_.now_us())},
                        {"height", past.height},
                        {"leaks", holdings(by_site(past.never_freed))},
                        {"at_peak", holdings(past.sites.at_peak())},
                        {"series", series(past)}});
    }
    std::size_t index = 0;
    for (const auto& [space, past] : history_.spaces()) spaces[index++]["layers"] = layers(past);
    return {{"spaces", spaces}, {"frames", stacks_.frames()}, {"sites", stacks_.stacks()}};
  }

  [[nodiscard]] bool left_stacks_out() const { return stacks_.overflowed(); }

 private:
  static std::map<SiteId, Share> by_site(const std::vector<Box>& blocks) {
    std::map<SiteId, Share> shares;
    for (const Box& block : blocks) {
      shares[block.site].bytes += block.bytes;
      ++shares[block.site].blocks;
    }
    return shares;
  }

  PageJson holdings(const std::map<SiteId, Share>& shares) {
    std::vector<std::pair<SiteId, Share>> largest(shares.begin(), shares.end());
    std::stable_sort(largest.begin(), largest.end(), [](const auto& one, const auto& other) {
      return one.second.bytes > other.second.bytes;
    });
    largest.resize(std::min(largest.size(), most_page_sites));
    PageJson list = PageJson::array();
    for (const auto& [site, share] : largest) {
      list.push_back({{"site", stacks_.number_of(site)},
                      {"bytes", share.bytes},
                      {"blocks", share.blocks},
                      {"growing", growing_.contains(site)}});
    }
    return list;
  }

  // Rows of time, reserved, live, never freed, and the part of that from growing sites.
  [[nodiscard]] PageJson series(const SpaceHistory& past) const {
    const std::vector<Level>& steps = past.levels.steps();
    std::vector<std::array<Bytes, 2>> changes(steps.size() + 1);
    for (const Box& block : past.never_freed) {
      for (std::size_t curve = 0; curve < (growing_.contains(block.site) ? 2 : 1); ++curve) {
        changes[past.levels.step_at(block.from_us)][curve] += block.bytes;
        changes[past.levels.step_at(block.to_us) + 1][curve] -= block.bytes;
      }
    }
    PageJson rows = PageJson::array();
    std::array<Bytes, 2> leaked{};
    for (std::size_t step = 0; step < steps.size(); ++step) {
      leaked = {leaked[0] + changes[step][0], leaked[1] + changes[step][1]};
      rows.push_back({in_seconds(static_cast<std::int64_t>(step) * past.levels.step_us()),
                      steps[step].reserved, steps[step].live, leaked[0], leaked[1]});
    }
    rows.push_back(PageJson(rows.back()));
    rows.back()[0] = in_seconds(history_.now_us());
    return rows;
  }

  PageJson layers(const SpaceHistory& past) {
    Sketch kept;
    Sketch growing;
    for (const Box& block : past.never_freed)
      (growing_.contains(block.site) ? growing : kept).add(block);
    return {{"growing", layer(growing)},
            {"kept", layer(kept)},
            {"live", layer(past.freed)},
            {"stranded", layer(past.stranded)},
            {"idle", layer(past.chunks)}};
  }

  PageJson layer(const Sketch& sketch) {
    PageJson layer{{"boxes", PageJson::array()}};
    for (const Box& box : sketch.boxes()) {
      layer["boxes"].push_back({in_seconds(box.from_us), in_seconds(box.to_us), box.low, box.bytes,
                                stacks_.number_of(box.site)});
    }
    if (const Haze& haze = sketch.haze(); !haze.empty()) {
      layer["haze"] = {{"columns", Haze::columns},
                       {"seconds", haze.span_us() / 1e6},
                       {"bytes", haze.span_bytes()},
                       {"cells", haze.cells()}};
    }
    return layer;
  }

  const History& history_;
  PageStacks stacks_;
  std::set<SiteId> growing_;
};

}  // namespace

std::string to_html(PageContent content) {
  PageJson data{{"title", printable(content.title, longest_page_name)},
                {"leaked_bytes", leaked_bytes(content.report)}};
  if (content.history != nullptr) {
    data["timeless"] = !content.facts->has_times;
    HistoryWriter writer{content};
    data["history"] = writer.write();
    if (writer.left_stacks_out())
      content.report.notes.emplace_back(
          "There are too many stacks for one page, so some are left out.");
  }
  fit_for_page(content.report.leaks);
  fit_for_page(content.report.peak_sites);
  for (BadFree& bad : content.report.bad_frees) {
    fit_for_page(bad.frames);
    fit_for_page(bad.allocated_at);
  }
  if (auto& failure = content.report.last_failure) {
    fit_for_page(failure->frames);
    fit_for_page(failure->sites);
  }
  data["report"] = PageJson::parse(to_json(content.report));

  // Only a '<' can end the script element that holds the data, and JSON has one only in strings.
  std::string html{page_before_data};
  for (const char character : data.dump(-1, ' ', true, PageJson::error_handler_t::replace)) {
    if (character == '<') {
      html += "\\u003c";
    } else {
      html += character;
    }
  }
  return html.append(page_after_data);
}

}  // namespace cudapool
