#pragma once

#include "engine/base/ids.h"
#include "engine/base/text.h"

#include <exception>
#include <expected>
#include <new>
#include <string>
#include <type_traits>

namespace tensorloom {

enum class Severity { Error, Warning };

// What is wrong with a model or its data, and where.
struct Diagnostic {
    std::string message; // a whole sentence, which reads well when shown on its op
    std::string subject; // "MatMul 'proj'", or a file's name; may be empty
    OpId op;
    TensorId tensor;
    Severity severity = Severity::Error;

    std::string text() const { return subject.empty() ? message : subject + ": " + message; }
};

template <class T>
using Result = std::expected<T, Diagnostic>;

template <class... Args>
std::unexpected<Diagnostic> failure(std::format_string<const Args&...> pattern, const Args&... arguments) {
    return std::unexpected(Diagnostic{.message = text(pattern, arguments...)});
}

// Carries a diagnostic out of deep engine code, such as a shape rule or a kernel. Functions that return a Result
// never let one escape.
class Error : public std::exception {
public:
    explicit Error(Diagnostic diagnostic) : m_diagnostic(std::move(diagnostic)) {}
    const Diagnostic& diagnostic() const { return m_diagnostic; }
    const char* what() const noexcept override { return m_diagnostic.message.c_str(); }

private:
    Diagnostic m_diagnostic;
};

[[noreturn]] void failWith(std::string_view pattern, std::format_args arguments);

template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> pattern, const Args&... arguments) {
    failWith(pattern.get(), std::make_format_args(arguments...));
}

// The value of `result`; throws its diagnostic otherwise.
template <class T>
T orFail(Result<T> result) {
    if (!result)
        throw Error(std::move(result.error()));
    if constexpr (!std::is_void_v<T>)
        return std::move(*result);
}

// Runs `work`, and returns what it throws as a diagnostic.
template <class Work>
Result<std::invoke_result_t<Work>> attempt(Work&& work) {
    try {
        if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
            std::forward<Work>(work)();
            return {};
        } else {
            return std::forward<Work>(work)();
        }
    } catch (const Error& error) {
        return std::unexpected(error.diagnostic());
    } catch (const std::bad_alloc&) {
        return std::unexpected(Diagnostic{.message = "There is not enough memory."});
    }
}

} // namespace tensorloom
