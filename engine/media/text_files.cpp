#include "engine/media/text_files.h"

#include "engine/base/platform.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

namespace tensorloom {

std::string_view asUtf8(std::string_view bytes, std::string& storage) {
    if (bytes.size() > INT32_MAX)
        fail("It has {}, and a file of text may have {}.", bytesText(std::ssize(bytes)), bytesText(INT32_MAX));
    const auto size = static_cast<int32_t>(bytes.size());
    int32_t mark = 0;
    UErrorCode status = U_ZERO_ERROR;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given
    if (const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status))
        return icu::UnicodeString(bytes.data() + mark, size - mark, encoding).toUTF8String(storage);
    return bytes;
}

Result<std::string> readText(const std::filesystem::path& path) {
    return attemptOnFile(path, [&] {
        const auto file = orFail(MappedFile::open(path));
        std::string storage;
        const std::string_view whole = asUtf8(file->bytes(), storage);
        if (whole.contains('\0'))
            fail("It is no text.");
        std::string lines;
        for (size_t at = 0; at < whole.size(); ++at)
            if (!whole.substr(at).starts_with("\r\n"))
                lines += whole[at] == '\r' ? '\n' : whole[at];
        return lines;
    });
}

} // namespace tensorloom
