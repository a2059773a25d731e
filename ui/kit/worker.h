#pragma once

#include <QObject>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

namespace tensorloom::ui {

class SerialThread;
class Worker;

// What running work knows of the world. Work takes snapshots by value and touches nothing else until it delivers.
class Job {
public:
    Job(Worker& worker, std::stop_token stop) : m_worker(worker), m_stop(std::move(stop)) {}

    const std::stop_token& stop() const { return m_stop; }
    bool isCancelled() const { return m_stop.stop_requested(); }
    // Runs `use` on the GUI thread, unless the job has been cancelled by then.
    void deliver(std::function<void()> use) const;

private:
    Worker& m_worker;
    std::stop_token m_stop;
};

// Runs work off the GUI thread, one piece at a time and in order. The destructor cancels and waits, so a worker
// should be its owner's last member; that is what lets work capture `this` for its deliveries.
class Worker : public QObject {
    Q_OBJECT
public:
    // A low one gives way to the window and to other workers, for work that nobody is waiting on key by key.
    enum class Priority { Normal, Low };

    explicit Worker(Priority priority = Priority::Normal);
    ~Worker() override;

    void start(std::function<void(const Job&)> work);
    // Asks all work started so far to stop, and drops what it delivers.
    void cancel();
    void cancelAndWait();
    // Until all that is not cancelled has ended and delivered.
    bool isBusy() const { return m_pending > 0; }

signals:
    void busyChanged();
    // An exception that the work let escape.
    void failed(const QString& message);

    // From the other thread, for the worker itself.
    void delivered();

private:
    friend class Job;
    void takeDelivery();

    Priority m_priority;
    int m_pending = 0;
    std::stop_source m_stop;
    std::mutex m_mutex;
    std::deque<std::function<void()>> m_deliveries;
    std::unique_ptr<SerialThread> m_thread;
};

// Runs `destroy` at once or, on the GUI thread, in the background.
void destroyAside(std::function<void()> destroy);

// As make_shared, for what may take longer to destroy than a frame lasts.
template <class T>
std::shared_ptr<const T> shareLarge(T value) {
    return {new T(std::move(value)), [](const T* owned) { destroyAside([owned] { delete owned; }); }};
}

} // namespace tensorloom::ui
