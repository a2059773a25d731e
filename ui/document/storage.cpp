#include "ui/document/storage.h"

#include "engine/training/data_paths.h"
#include "ui/document/document.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {

Storage::Storage(Document& document) : m_document(document), m_folder(std::make_shared<DraftFolder>()) {
    m_accepted = m_seen = stampOnDisk();
    // Asking is cheap and, unlike a file watcher, also works on network drives and after a file is replaced.
    connect(&m_timer, &QTimer::timeout, this, [this] {
        if (m_saving)
            m_folder->noteSaving(m_saveStart);
        keepDraft();
        lookAtFiles();
    });
    m_timer.start(std::chrono::seconds(1));
}

Storage::~Storage() {
    m_drafter.cancelAndWait();
    m_folder->remove();
}

WriteControl Storage::control() {
    const auto report = [this, shown = int64_t{0}](int64_t written, int64_t total) mutable {
        constexpr int kSteps = 200;
        if (const int64_t step = written * kSteps / total; std::exchange(shown, step) != step)
            QMetaObject::invokeMethod(this, &Storage::progressed, Qt::QueuedConnection, static_cast<int>(step), kSteps);
    };
    return {m_stop.get_token(), report, &m_places};
}

void Storage::stopWriting() {
    std::exchange(m_stop, {}).request_stop();
}

FileStamp Storage::stampOnDisk() const {
    return FileStamp::of(m_document.path().toStdString());
}

void Storage::beginSave(const Snapshot& model) {
    m_saving = model;
    m_saveStart = QDateTime::currentDateTimeUtc();
    m_folder->noteSaving(m_saveStart);
}

void Storage::acceptFile() {
    m_accepted = m_seen = stampOnDisk();
    // The last draft may refer to weights in the file that was just replaced.
    m_drafter.cancel();
    m_drafted = nullptr;
    if (m_document.isModified())
        keepDraft();
    else
        m_drafter.start([folder = m_folder](const Job&) { folder->withdraw(); });
}

bool Storage::wouldOverwriteOthersWork() const {
    const FileStamp now = stampOnDisk();
    return !m_document.isWriting() && now != FileStamp{} && now != m_accepted;
}

void Storage::adopt(std::shared_ptr<DraftFolder> folder, const FileStamp& stamp) {
    m_folder = std::move(folder);
    m_accepted = stamp;
    m_drafted = m_document.shown();
}

void Storage::keepDraft() {
    const Snapshot wanted = m_document.isModified() ? m_document.shown() : nullptr;
    if (wanted == m_drafted || (wanted && wanted == m_saving) || m_drafter.isBusy())
        return;
    m_drafted = wanted;
    const std::filesystem::path home = std::filesystem::path(m_document.path().toStdString()).parent_path();
    const Snapshot drafted =
        wanted && !m_document.path().isEmpty() ? withDataPathsFrom(wanted, m_document.dataFolder(), home) : wanted;
    m_drafter.start([this, folder = m_folder,
                     draft = Draft{drafted, m_document.title(), m_document.path(), m_accepted}](const Job& job) {
        if (!draft.model)
            return folder->withdraw();
        job.deliver([this, written = folder->write(draft, m_places)] {
            if (!std::exchange(m_isFailing, !written) && !written)
                emit m_document.announced("Unsaved work is not safe from a crash. " + qs(written.error().text()), true);
        });
    });
}

void Storage::lookAtFiles() {
    if (m_document.isWriting())
        return;
    const FileStamp now = stampOnDisk();
    if (std::exchange(m_seen, now) == now) {
        if (const Result<void> weights = checkWeightFiles(m_document.model());
            !std::exchange(m_hasToldOfWeights, !weights) && !weights)
            emit changedOnDisk(qs(weights.error().text()));
    } else if (now == FileStamp{}) {
        m_document.markUnsaved();
        emit m_document.announced(m_document.title() + " is no longer on disk. Save it to keep it.", true);
    } else {
        emit changedOnDisk("Another program has changed " + m_document.title() + ".");
    }
}

} // namespace tensorloom::ui
