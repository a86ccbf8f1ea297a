// The text that `clinker tune` writes and a project commits; docs/tuning.md describes it. Every
// release reads the files of all earlier ones. All functions throw format::Error.
#pragma once

#include "runtime/format/error.h"
#include "runtime/format/module.h"

#include <map>

namespace clinker::format {

inline constexpr std::size_t key_digits = 16;

using NamedNumbers = std::map<std::string, std::int64_t>;

/// "copies=2 group=128"
std::string to_text(const NamedNumbers &numbers);
/// A device's name as a line holds it: without the characters that end a field.
std::string as_field(std::string text);
/// Likewise a size's name, which has no space either.
std::string as_word(std::string text);

/// One line: the choices for a kernel on a device.
struct TunedKernel {
  Target target = Target::generic;
  std::string device;
  std::string key;      ///< a hash of the kernel's structure and fixed sizes
  NamedNumbers sizes;   ///< the run-time sizes at which it was timed
  NamedNumbers choices; ///< none where the default plan won
  std::string comment;
  std::size_t line = 0; ///< from 1

  bool has_subject_of(const TunedKernel &other) const;
};

/// Changes leave all other lines as they are, comments too.
class TuningFile {
public:
  /// `name` is for messages. Text with no line but comments is a file with no entries.
  explicit TuningFile(std::string_view text = {}, const std::string &name = {});
  static TuningFile read(const std::string &path);

  std::vector<TunedKernel> kernels() const;
  void append(const TunedKernel &kernel);
  /// Takes the place of the entries of the same subject, or else goes last.
  void put(const TunedKernel &kernel);
  void remove(const TunedKernel &subject);
  std::string text() const;

private:
  struct Line {
    std::string text;
    std::optional<TunedKernel> kernel = {};
  };

  std::vector<Line> lines_;
  std::string line_end_ = "\n";
};

} // namespace clinker::format
