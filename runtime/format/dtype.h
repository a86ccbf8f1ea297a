// The element types, shared by the compiler, the module format and the runtime.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace clinker {

enum class DType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64
};

enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct DTypeInfo {
  std::string_view name;
  DTypeKind kind;
  std::size_t bytes;
};

/// One row for each DType, in its order. A bool is stored as one byte, 0 or 1.
inline constexpr std::array<DTypeInfo, 13> dtype_table{{
    {"bool", DTypeKind::boolean, 1},
    {"i8", DTypeKind::signed_integer, 1},
    {"i16", DTypeKind::signed_integer, 2},
    {"i32", DTypeKind::signed_integer, 4},
    {"i64", DTypeKind::signed_integer, 8},
    {"u8", DTypeKind::unsigned_integer, 1},
    {"u16", DTypeKind::unsigned_integer, 2},
    {"u32", DTypeKind::unsigned_integer, 4},
    {"u64", DTypeKind::unsigned_integer, 8},
    {"f16", DTypeKind::floating, 2},
    {"bf16", DTypeKind::floating, 2},
    {"f32", DTypeKind::floating, 4},
    {"f64", DTypeKind::floating, 8},
}};

constexpr const DTypeInfo &info_of(DType type) {
  return dtype_table[static_cast<std::size_t>(type)];
}
constexpr std::string_view name_of(DType type) { return info_of(type).name; }
constexpr std::size_t size_of(DType type) { return info_of(type).bytes; }
constexpr bool is_float(DType type) { return info_of(type).kind == DTypeKind::floating; }
constexpr bool is_signed(DType type) { return info_of(type).kind == DTypeKind::signed_integer; }
constexpr bool is_unsigned(DType type) { return info_of(type).kind == DTypeKind::unsigned_integer; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
/// f16 and bf16, which are stored in 16 bits and computed in f32.
constexpr bool is_storage_float(DType type) { return is_float(type) && size_of(type) == 2; }

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t i = 0; i < dtype_table.size(); ++i)
    if (dtype_table[i].name == name)
      return static_cast<DType>(i);
  return std::nullopt;
}

} // namespace clinker
