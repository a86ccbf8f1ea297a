// OpenCL C types, and the helper functions of templates/, instantiated as kernels ask for them.
//
// A helper starts at a line `// @helper NAME WORD...` and runs to the next such line. Its words say
// where it applies: dtypes (f32), classes of them (float, signed, unsigned, integer), targets
// (cpu), and `scalar` if it is written for one lane, so that vectors call it lane by lane. The
// definition with a target wins, then the one with a dtype. Its text defines `clk_NAME`, may call
// other helpers at the same type and width, and may use:
//
//   $T  the type (float4)     $S, $U  the signed and unsigned integers of its size (int4, uint4)
//   $E  its element (float)   $N      the width as a suffix (4, or nothing)    $BITS  32
//   $D  the dtype (f32)
//
// A name with no definition is the OpenCL built-in. Implementations round differently at different
// widths, so it is always called at one: a value must have the same bits wherever it is computed.
#pragma once

#include "compiler/codegen/Target.h"

#include "llvm/ADT/StringMap.h"

#include <set>

namespace clinker {

/// How a kernel holds a value: a bool is an int that is 0 or all ones, and a 16-bit float its bits.
std::string registerType(DType Type, unsigned Lanes = 1);
/// How memory holds it: a bool is a uchar that is 0 or 1.
std::string memoryType(DType Type, unsigned Lanes = 1);
DType integerOfSize(size_t Bytes, bool Signed);
/// "4", and nothing for one lane.
std::string widthSuffix(unsigned Lanes);
/// ".s3" for lane 3.
std::string laneSuffix(unsigned Lane);

class HelperLibrary {
public:
  explicit HelperLibrary(const TargetInfo &Target) : Target(Target) {}

  /// `Code` with each clk_NAME renamed to its instance, which joins `Used` with all that it needs.
  std::string resolve(llvm::StringRef Code, DType Type, unsigned Lanes, std::set<uint32_t> &Used);

  /// The position in `Texts` of a piece of the user's own code.
  uint32_t verbatim(const std::string &Text);

  /// The text that every program starts with.
  static std::string prelude();

  const TargetInfo &Target;
  std::vector<std::string> Texts; ///< each after those that it calls

private:
  struct Instance {
    std::string Name;
    std::set<uint32_t> Needs;
  };
  Instance instantiate(llvm::StringRef Name, DType Type, unsigned Lanes);

  llvm::StringMap<Instance> Instances;
  llvm::StringMap<uint32_t> Verbatim;
};

} // namespace clinker
