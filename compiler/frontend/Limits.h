// What the front end refuses to go past. Each is far above what real models need, and keeps a
// mistake from exhausting the stack, the memory or the user's patience. docs/language.md lists
// them.
#pragma once

#include <cstdint>

namespace clinker::frontend::limits {

inline constexpr unsigned Nesting = 100; ///< of brackets, blocks and lists
inline constexpr unsigned CallDepth = 200;
/// Calls and the expressions between them together; each level takes up to 2 KiB of stack.
inline constexpr unsigned EvaluationDepth = 2000;
inline constexpr unsigned ImportDepth = 64;
inline constexpr unsigned Rank = 16;
inline constexpr unsigned DTypeChoices = 256;    ///< entry points of one graph
inline constexpr unsigned ListItems = 1 << 20;   ///< nested ones too; also a string's bytes
inline constexpr unsigned Steps = 20'000'000;    ///< of evaluation in one graph: a few seconds
inline constexpr unsigned StepsPerNode = 200;    ///< on top of those, for work that has a result
inline constexpr unsigned Nodes = 2'000'000;     ///< in one graph
inline constexpr unsigned SizeParts = 256;       ///< terms and factors of one run-time size
inline constexpr unsigned IntegerBits = 100;     ///< of a compile-time integer
inline constexpr unsigned ElementCountBits = 56; ///< so that its bytes fit an i64
inline constexpr unsigned Errors = 20;           ///< reported in one run

} // namespace clinker::frontend::limits
