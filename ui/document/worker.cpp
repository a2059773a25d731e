#include "ui/document/worker.h"

#include <QMetaObject>
#include <QThread>

#include <utility>

namespace tensorloom::ui {

void Job::deliver(std::function<void()> use) const {
    auto ifWanted = [stop = m_stop, use = std::move(use)] {
        if (!stop.stop_requested())
            use();
    };
    QMetaObject::invokeMethod(&m_worker, std::move(ifWanted), Qt::QueuedConnection);
}

Worker::Worker() {
    m_pool.setMaxThreadCount(1);
}

Worker::~Worker() {
    m_stop.request_stop();
    m_pool.waitForDone();
}

void Worker::start(std::function<void(const Job&)> work) {
    ++m_pending;
    m_pool.start([this, work = std::move(work), job = Job(*this, m_stop.get_token())] {
        try {
            if (!job.isCancelled())
                work(job);
        } catch (const std::exception& error) {
            job.deliver([this, message = QString::fromUtf8(error.what())] { emit failed(message); });
        }
        job.deliver([this] {
            --m_pending;
            emit busyChanged();
        });
    });
    emit busyChanged();
}

void Worker::cancel() {
    m_stop.request_stop();
    m_stop = {};
    if (std::exchange(m_pending, 0) > 0)
        emit busyChanged();
}

void destroyAside(std::function<void()> destroy) {
    if (QThreadPool* pool = QThread::isMainThread() ? QThreadPool::globalInstance() : nullptr)
        pool->start(std::move(destroy));
    else
        destroy();
}

} // namespace tensorloom::ui
