#pragma once

// The user's own ONNX Runtime, in the Python that pythonProgram() names. It runs in a process of its own, so that its
// crash is a message.

#include "engine/base/process.h"
#include "engine/runtime/backend.h"

namespace tensorloom {

const Backend& onnxRuntimeBackend();

// One file, as ONNX Runtime runs it. Throws Error.
class OnnxRuntimeSession {
public:
    OnnxRuntimeSession(const std::filesystem::path& file, const RunControl& control);

    const std::string& version() const { return m_version; }
    // `names` is a model whose tensors have the file's names. A profile's steps name its ops where it has numbered
    // them.
    Values run(const Model& names, const Values& given, std::span<const TensorId> wanted, const RunControl& control);

private:
    std::string nextAnswer(const std::stop_token& stop);

    TemporaryFolder m_folder;
    ChildProcess m_process;
    std::string m_version;
};

} // namespace tensorloom
