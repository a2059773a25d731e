#include "engine/base/platform.h"
#include "engine/media/pictures.h"

#include <png.h>
#include <turbojpeg.h>

namespace tensorloom {
namespace {

Array roomForPicture(int64_t width, int64_t height) {
    constexpr int64_t kMostPixels = int64_t{1} << 28;
    if (width < 1 || height < 1 || width * height > kMostPixels)
        fail("It has {}×{} pixels, and the limit is {}.", width, height, withSeparators(kMostPixels));
    return {ElementType::UInt8, {height, width, 3}};
}

Array fromPng(std::string_view bytes) {
    png_image image{.version = PNG_IMAGE_VERSION};
    const std::unique_ptr<png_image, decltype(&png_image_free)> freed(&image, png_image_free);
    if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size())) {
        constexpr png_color kWhite{255, 255, 255};
        image.format = PNG_FORMAT_RGB;
        image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
        Array picture = roomForPicture(image.width, image.height);
        if (png_image_finish_read(&image, &kWhite, picture.writableBytes(), 0, nullptr))
            return picture;
    }
    fail("It cannot be read as a picture: {}.", std::string(image.message));
}

Array fromJpeg(std::string_view bytes) {
    const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
    const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
    if (tj3DecompressHeader(decoder.get(), data, bytes.size()) == 0) {
        Array picture =
            roomForPicture(tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT));
        if (tj3Decompress8(decoder.get(), data, bytes.size(), picture.writable<uint8_t>().data(), 0, TJPF_RGB) == 0)
            return picture;
    }
    fail("It cannot be read as a picture: {}.", std::string(tj3GetErrorStr(decoder.get())));
}

} // namespace

bool isPictureFile(const std::filesystem::path& path) {
    const std::string extension = lowerCase(path.extension().string());
    return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Result<Array> readPictureFile(const std::filesystem::path& path) {
    return attemptOnFile(path, [&] {
        const auto file = orFail(MappedFile::open(path));
        return file->bytes().starts_with("\x89PNG") ? fromPng(file->bytes()) : fromJpeg(file->bytes());
    });
}

} // namespace tensorloom
