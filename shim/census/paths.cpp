#include "shim/census/paths.hpp"

#include <algorithm>

#include "allocator/options/printable.hpp"
#include "profile/findings/units.hpp"
#include "profile/run/secrets.hpp"

namespace cudapool::census {
namespace {

std::string name_text(Object string) {
  constexpr std::size_t longest = 40;
  return printable(message_without_secrets(text_of(string)), longest);
}

std::string scope_text(Object code) {
  constexpr std::size_t qualified_name = 8;  // after the plain one, from 3.11
  const python::Layout& layout = *layout_in_use();
  const std::size_t offset = layout.code.name + (layout.minor > 10 ? qualified_name : 0);
  return " in " + name_text(python::field(code, offset)) + "()";
}

// Null if it is no value of the dictionary.
Object key_of(Object dictionary, Object wanted) {
  Object found = nullptr;
  for_each_entry(dictionary, [&](Object key, Object value) {
    if (value == wanted && found == nullptr) found = key;
  });
  return found;
}

// Of a slot, or of a built-in type's field. Empty if none holds `child`.
std::string member_name(Object object, Object child) {
  struct Member {
    const char* name;
    int type;
    ssize_t offset;
    int flags;
    const char* documentation;
  };
  constexpr int members_slot = 72;
  constexpr std::array object_types{6, 16};
  for (const Object type : lineage_of(type_of(object))) {
    const auto* member = static_cast<const Member*>(python::PyType_GetSlot(type, members_slot));
    for (; member != nullptr && member->name != nullptr; ++member) {
      if (std::ranges::count(object_types, member->type) != 0 &&
          python::field(object, member->offset) == child)
        return printable(member->name, 40);
    }
  }
  return {};
}

std::string description_of(Object object) {
  const std::string_view type = type_name_of(object);
  const auto sized = [](const char* noun, ssize_t size) {
    return std::string{", a "} + noun + " of " + format_count(size);
  };
  if (is_a(object, Base::list)) return sized("list", length_of(object));
  if (is_a(object, Base::tuple)) return sized("tuple", length_of(object));
  if (is_a(object, Base::dictionary)) return sized("dict", length_of(object));
  if (type == "collections.deque") return sized("deque", length_of(object));
  if (type == "set") return sized("set", python::PySet_Size(object));
  return is_opaque(object) ? ", an lru_cache" : "";
}

class PathWriter {
 public:
  PathWriter(const HeapWalk::Root& root, Object object) : object_{object} {
    if (root.place == HeapWalk::Root::Place::last_traceback) {
      steps_ = {"sys.last_traceback"};
    } else if (root.name == nullptr) {
      steps_ = {"<unnamed " + printable(type_name_of(object), 40) + ">"};
    } else if (root.place == HeapWalk::Root::Place::local) {
      steps_ = {name_text(root.name)};
      scope_ = scope_text(root.scope);
    } else {
      const std::string module = name_text(root.scope);
      steps_ = {(module == "__main__" || module == "__mp_main__" ? "" : module + ".") +
                name_text(root.name)};
    }
  }

  void step_to(Object child) {
    const bool were_attributes = std::exchange(is_attributes_, false);
    std::string step = step_text(child, were_attributes);
    // PyTorch's modules show what these hold as their own attributes.
    if (step == "._modules" || step == "._parameters" || step == "._buffers") {
      is_attributes_ = true;
    } else if (!step.empty()) {
      steps_.push_back(std::move(step));
    }
    owner_ = std::exchange(object_, child);
  }

  [[nodiscard]] std::string text() const {
    return joined() + scope_ + (is_attributes_ ? "" : description_of(object_)) + through_;
  }

 private:
  [[nodiscard]] std::string joined() const {
    constexpr std::size_t at_each_end = 4;
    std::string text;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      if (index < at_each_end || index + at_each_end >= steps_.size()) {
        text += steps_[index];
      } else if (index == at_each_end) {
        text += "...";
      }
    }
    return text;
  }

  // The path starts again at the frame's variable.
  std::string local_step(Object child) {
    const python::Pointer frame = frame_behind(object_);
    for (const Local& local : locals_of(frame)) {
      if (local.value != child) continue;
      if (through_.empty()) through_ = ", through a frame that " + joined() + scope_ + " holds";
      steps_.clear();
      scope_ = scope_text(code_of(frame));
      return name_text(local.name);
    }
    return {};
  }

  std::string item_step(Object child) {
    const std::vector<Object> items = items_of(object_);
    const auto index = static_cast<std::size_t>(std::ranges::find(items, child) - items.begin());
    if (index == items.size()) return {};
    if (steps_.back() != ".__closure__" || type_name_of(owner_) != "function")
      return "[" + std::to_string(index) + "]";
    const std::vector<Object> names = variable_names_of(python::PyFunction_GetCode(owner_));
    steps_.pop_back();
    return ".<closure>." + name_text(names.at(names.size() - items.size() + index));
  }

  // Empty for a step that the user doesn't write.
  std::string step_text(Object child, bool from_attributes) {
    const std::string_view type = type_name_of(object_);
    if (type == "frame") return local_step(child);
    if (type == "cell" || type == "traceback") return {};
    if (type_name_of(child) == "traceback") return ".__traceback__";
    if (const Object key = key_of(object_, child)) {
      if (is_a(key, Base::string))
        return from_attributes ? "." + name_text(key) : "['" + name_text(key) + "']";
      return number_of(key) ? "[" + std::to_string(number_of(key).value_or(0)) + "]" : "[...]";
    }
    if (std::string step = item_step(child); !step.empty()) return step;
    if (const std::string name = member_name(object_, child); !name.empty()) return "." + name;
    const Object attributes = attributes_of(object_);
    is_attributes_ = attributes == child;
    if (is_attributes_) return {};
    if (const Object key = key_of(attributes, child)) return "." + name_text(key);
    return child == type_of(object_) ? ".__class__" : "[...]";
  }

  Object object_;
  Object owner_ = nullptr;      // the one before it
  bool is_attributes_ = false;  // it is the dictionary of another's attributes
  std::vector<std::string> steps_;
  std::string scope_;
  std::string through_;
};

}  // namespace

bool is_opaque(Object object) { return type_name_of(object) == "functools._lru_cache_wrapper"; }

std::string path_to(const HeapWalk& walk, HeapWalk::Index node, HeapWalk::Index leaf) {
  const std::vector<HeapWalk::Node>& nodes = walk.nodes();
  bool has_frames_beneath = false;
  for (; leaf != node; leaf = nodes[leaf].parent)
    has_frames_beneath = has_frames_beneath || type_name_of(nodes[leaf].object) == "frame";
  std::vector<Object> objects;
  for (; nodes[node].parent != HeapWalk::none; node = nodes[node].parent)
    objects.push_back(nodes[node].object);
  PathWriter writer{walk.root(node), nodes[node].object};
  std::for_each(objects.rbegin(), objects.rend(), [&](Object next) { writer.step_to(next); });
  return writer.text() + (has_frames_beneath ? ", through the frames of a traceback" : "");
}

}  // namespace cudapool::census
