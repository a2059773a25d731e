#include "tests/support/suites.h"

#include <QCoreApplication>

#include <filesystem>
#include <map>

namespace tensorloom::test {
namespace {

auto& suites() {
    static std::map<std::string, std::function<std::unique_ptr<QObject>()>> all;
    return all;
}

} // namespace

bool addSuite(const char* file, std::function<std::unique_ptr<QObject>()> make) {
    return suites().emplace(std::filesystem::path(file).stem().string(), std::move(make)).second;
}

int runSuites(int argc, char** argv) {
    qputenv("RC_PARAMS", qEnvironmentVariable("RC_PARAMS", "seed=1").toUtf8());
    if (argc < 2) {
        int failures = 0;
        for (const auto& [name, make] : suites())
            failures += QTest::qExec(make().get(), argc, argv);
        return failures == 0 ? 0 : 1;
    }
    const auto found = suites().find(argv[1]);
    if (found == suites().end()) {
        qCritical("There is no suite named %s.", argv[1]);
        return 2;
    }
    return QTest::qExec(found->second().get(), argc - 1, argv + 1);
}

std::string projectFile(const std::string& relativePath) {
    return std::string(TENSORLOOM_SOURCE_DIR) + "/" + relativePath;
}

} // namespace tensorloom::test
