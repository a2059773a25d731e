// Keeps the fuzzer's samples working, and replays what it has found.

#include "tests/support/readers.h"
#include "tests/support/suites.h"

#include <random>

namespace tensorloom::test {

class ReadersTest : public QObject {
    Q_OBJECT
private slots:
    void eachAcceptsItsSamplesAndRefusesSomeDamagedOnes() {
        for (const auto& [name, reader] : allReaders()) {
            std::mt19937 random(1);
            int refused = 0;
            for (const std::string& sample : reader.samples()) {
                const Result<void> read = reader.read(sample);
                QVERIFY2(read, (name + ": " + read.error_or(Diagnostic{}).text()).c_str());
                for (int trial = 0; trial < 200; ++trial) {
                    std::string damaged = trial % 4 == 0 ? sample.substr(0, 1 + random() % sample.size()) : sample;
                    damaged[random() % damaged.size()] = static_cast<char>(random());
                    refused += reader.read(damaged) ? 0 : 1;
                }
            }
            QVERIFY2(refused > 0, name.c_str());
        }
    }
};

const bool kRegistered = registerSuite<ReadersTest>();

} // namespace tensorloom::test

#include "readers_test.moc"
