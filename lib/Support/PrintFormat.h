#pragma once

// The format of a printed line: text with a field for each value, as for Python's `str.format`. A field is `{}`, or has
// a specification such as `{:8.3f}`. A brace of the text itself is doubled.

#include "tirc/Scalar.h"

#include <span>

namespace tirc {

/// The format that gives `text` as it is.
std::string withoutFields(std::string_view text);

/// Refuses a format that does not suit the values.
std::string formatLine(std::string_view format, std::span<const Scalar> values);

} // namespace tirc
