#pragma once

#include <QObject>
#include <QTest>

#include <functional>
#include <memory>
#include <source_location>
#include <string>

namespace tensorloom::test {

bool addSuite(const char* file, std::function<std::unique_ptr<QObject>()> make);

// Files a QtTest class under the stem of its source file, which is how CTest asks for it.
template <class Suite>
bool registerSuite(std::source_location where = std::source_location::current()) {
    return addSuite(where.file_name(), [] { return std::make_unique<Suite>(); });
}

// Runs the suite that the first argument names, with the other arguments as QtTest's; without any, runs all.
int runSuites(int argc, char** argv);

// A file of the project, wherever the tests were built.
std::string projectFile(const std::string& relativePath);

} // namespace tensorloom::test

template <>
inline char* QTest::toString(const std::string& text) {
    return qstrdup(text.c_str());
}
