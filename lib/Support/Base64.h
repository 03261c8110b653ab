#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tirc {

std::string encodeBase64(std::string_view bytes);
/// Nothing if the text is not Base64.
std::optional<std::string> decodeBase64(std::string_view text);

} // namespace tirc
