// The binary form of a module, which a stub embeds and the runner reads. All functions throw
// format::Error.
#pragma once

#include "runtime/format/error.h"
#include "runtime/format/module.h"

namespace clinker::format {

/// Checks that each index in a module points at something of the right kind.
void validate_module(const Module &module);

/// The binary form, as pieces to be written one after the other. The constants are not copied, and
/// each starts at a multiple of `buffer_alignment`.
std::vector<Bytes> serialize_module(const Module &module);

/// Refuses another version's data, and any that is cut or corrupt. The constants point into `data`.
Module parse_module(const Bytes &data);

/// Writes the binary form atomically.
void save_module(const std::string &path, const Module &module);

} // namespace clinker::format
