#include "engine/media/text_files.h"

#include "engine/base/platform.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

namespace tensorloom {

namespace {

std::string normalisedBy(const icu::Normalizer2* (*formOf)(UErrorCode&), std::string_view utf8) {
    UErrorCode status = U_ZERO_ERROR;
    std::string result;
    icu::StringByteSink sink(&result);
    formOf(status)->normalizeUTF8(0, utf8, sink, nullptr, status);
    return result;
}

} // namespace

std::string composed(std::string_view utf8) {
    return normalisedBy(icu::Normalizer2::getNFCInstance, utf8);
}

std::string foldedWord(std::string_view utf8) {
    return normalisedBy(icu::Normalizer2::getNFKCCasefoldInstance, utf8);
}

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

std::string textIn(std::string_view bytes) {
    std::string storage;
    const std::string_view whole = asUtf8(bytes, storage);
    if (whole.contains('\0'))
        fail("It is no text.");
    std::string lines;
    for (size_t at = 0; at < whole.size(); ++at)
        if (!whole.substr(at).starts_with("\r\n"))
            lines += whole[at] == '\r' ? '\n' : whole[at];
    return lines;
}

Result<std::string> readText(const std::filesystem::path& path) {
    return attemptOnFile(path, [&] { return textIn(orFail(MappedFile::open(path))->bytes()); });
}

} // namespace tensorloom
