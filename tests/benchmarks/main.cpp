// tensorloom-benchmarks [--benchmark_filter=REGEX] [MODEL...]

#include "tests/benchmarks/models.h"

#include <QApplication>

int main(int argc, char** argv) {
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM"))
        qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("QT_NO_GUI_THREADPOOL", "1"); // as the editor does
    benchmark::Initialize(&argc, argv);
    const QApplication application(argc, argv);
    tensorloom::test::registerBenchmarks({argv + 1, argv + argc});
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
}
