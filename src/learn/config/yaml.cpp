#include "learn/config/yaml.hpp"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "core/fail.hpp"

namespace plait::learn {
namespace {

constexpr std::size_t max_merged_keys = 10000;

/// yaml-cpp's own tree has no merge keys, and loops for ever on some streams of documents.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& origin) : origin_(origin) {}

  Yaml::Pointer root = std::make_shared<Yaml>();

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({Yaml::Kind::null, mark.line + 1}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    add({Yaml::Kind::scalar, mark.line + 1, text}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) refuse_line(origin_, mark.line + 1, "a value contains itself");
    attach(anchors_[anchor]);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.emplace_back(Yaml{Yaml::Kind::list, mark.line + 1}, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.emplace_back(Yaml{Yaml::Kind::map, mark.line + 1}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    merge_keys(open_.back().first);
    close();
  }

 private:
  void merge_keys(Yaml& map) {
    std::vector<Yaml::Pointer> own;
    std::vector<Yaml::Pointer> merged;
    std::set<std::string> keys;
    for (std::size_t i = 0; i < map.items.size(); i += 2) {
      const auto& value = map.items[i + 1];
      if (map.items[i]->text != "<<") {
        keys.insert(map.items[i]->text);
        own.insert(own.end(), {map.items[i], value});
      } else if (value->kind == Yaml::Kind::list) {
        merged.insert(merged.end(), value->items.begin(), value->items.end());
      } else {
        merged.push_back(value);
      }
    }
    for (const auto& other : merged) {
      merged_keys_ += other->items.size() / 2;
      if (other->kind != Yaml::Kind::map || merged_keys_ > max_merged_keys) {
        refuse_line(origin_, map.line,
                    fmt::format("<< must name sections, with {} keys at most", max_merged_keys));
      }
      for (std::size_t i = 0; i < other->items.size(); i += 2) {
        if (keys.insert(other->items[i]->text).second) {
          own.insert(own.end(), {other->items[i], other->items[i + 1]});
        }
      }
    }
    map.items = std::move(own);
  }

  void close() {
    auto [value, anchor] = std::move(open_.back());
    open_.pop_back();
    add(std::move(value), anchor);
  }

  void add(Yaml value, YAML::anchor_t anchor) {
    const auto made = std::make_shared<const Yaml>(std::move(value));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = made;
    attach(made);
  }

  void attach(const Yaml::Pointer& value) {
    if (open_.empty()) {
      root = value;
    } else {
      open_.back().first.items.push_back(value);
    }
  }

  const std::string& origin_;
  std::vector<std::pair<Yaml, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, Yaml::Pointer> anchors_;
  std::size_t merged_keys_ = 0;
};

}  // namespace

Source Source::file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> chunk{}; file && text.size() <= max_configuration_bytes;) {
    file.read(chunk.data(), chunk.size());
    text.append(chunk.data(), file.gcount());
  }
  if (!file && !file.eof()) {
    fail(ErrorCode::invalid_argument, "cannot read the configuration {}: {}", path.string(),
         std::generic_category().message(errno));
  }
  return {std::move(text), path.string()};
}

Yaml::Pointer parse_yaml(const Source& source) {
  if (source.text.size() > max_configuration_bytes) {
    fail(ErrorCode::invalid_argument, "{} is larger than a configuration's limit of {} MiB",
         source.origin, max_configuration_bytes >> 20);
  }
  std::istringstream text(source.text);
  TreeBuilder first(source.origin);
  TreeBuilder second(source.origin);
  try {
    YAML::Parser parser(text);
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
  } catch (const YAML::Exception& error) {
    refuse_line(source.origin, error.mark.line + 1, "this is no valid YAML: " + error.msg);
  }
  if (second.root->kind != Yaml::Kind::null) {
    refuse_line(source.origin, second.root->line,
                "a second document starts here; remove the --- or ... above it");
  }
  return first.root;
}

void refuse_likely_cause(const Source& source) {
  std::istringstream lines(source.text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const auto check = [&](bool is_found, std::string_view problem) {
      if (is_found) refuse_line(source.origin, number, problem);
    };
    check(line.substr(0, line.find_last_not_of('\r')).contains('\r') && !line.contains('\0'),
          "lines end in a bare carriage return; save the file with LF or CRLF");
    line.resize(std::min(line.size(), line.find('#')));
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start == std::string::npos) continue;
    check(line.find('\t') < start, "this line is indented with a tab; YAML needs spaces");
    check(line.contains("\u00A0"), "this line has a no-break space; type an ordinary one");
    check(line.starts_with("```"), "this is a fence of Markdown; remove it");
  }
}

std::string yaml_string(const std::string& text) {
  YAML::Emitter emitter;
  emitter << text;
  return emitter.c_str();
}

void refuse_line(const std::string& origin, int line, std::string_view problem) {
  fail(ErrorCode::invalid_argument, "{}:{}: {}", origin, line, problem);
}

}  // namespace plait::learn
