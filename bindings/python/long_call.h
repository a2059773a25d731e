#pragma once

#include <functional>
#include <optional>
#include <stop_token>

namespace tensorloom::python {

// Runs `work` without the GIL. On the main thread Ctrl+C requests its stop, and is then raised as Python would raise
// it.
void runLong(const std::function<void(const std::stop_token&)>& work);

template <class Work>
auto longCall(const Work& work) {
    std::optional<std::invoke_result_t<Work, const std::stop_token&>> result;
    runLong([&](const std::stop_token& stop) { result.emplace(work(stop)); });
    return std::move(result).value();
}

} // namespace tensorloom::python
