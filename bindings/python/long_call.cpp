#include "bindings/python/long_call.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>

namespace tensorloom::python {
namespace {

std::atomic<std::stop_source*> interruptedWork = nullptr;
struct sigaction pythonsAction;

// The engine only polls its stop tokens, so a request is an atomic write.
void passOnInterruption(int signal) {
    if (std::stop_source* work = interruptedWork)
        work->request_stop();
    pythonsAction.sa_handler(signal);
}

bool isOnMainThread() {
    const nanobind::module_ threading = nanobind::module_::import_("threading");
    return threading.attr("current_thread")().is(threading.attr("main_thread")());
}

} // namespace

void runLong(const std::function<void(const std::stop_token&)>& work) {
    static std::stop_source ofMainThread; // it outlives a signal that another thread is still handling
    const bool listens = isOnMainThread() && sigaction(SIGINT, nullptr, &pythonsAction) == 0 &&
                         (pythonsAction.sa_flags & SA_SIGINFO) == 0 && pythonsAction.sa_handler != SIG_DFL &&
                         pythonsAction.sa_handler != SIG_IGN;
    if (listens) {
        if (ofMainThread.stop_requested())
            ofMainThread = {};
        interruptedWork = &ofMainThread;
        struct sigaction ours = pythonsAction;
        ours.sa_handler = passOnInterruption;
        sigaction(SIGINT, &ours, nullptr);
    }
    std::exception_ptr failure;
    try {
        const nanobind::gil_scoped_release released;
        work(listens ? ofMainThread.get_token() : std::stop_token());
    } catch (...) {
        failure = std::current_exception();
    }
    if (listens) {
        sigaction(SIGINT, &pythonsAction, nullptr);
        interruptedWork = nullptr;
    }
    if (PyErr_CheckSignals() != 0)
        throw nanobind::python_error();
    if (failure)
        std::rethrow_exception(failure);
}

} // namespace tensorloom::python
