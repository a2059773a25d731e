#include "ui/document/draft_folder.h"

#include "engine/onnx/model_file.h"

#include <QDir>
#include <QFile>
#include <QJsonDocument>
#include <QJsonObject>
#include <QStandardPaths>
#include <QTimeZone>
#include <QUuid>

namespace tensorloom::ui {
namespace {

constexpr const char* kModel = "draft.onnx";
constexpr const char* kAbout = "about.json";
constexpr const char* kSaving = "saving";

QDir allDrafts() {
    return {QStandardPaths::writableLocation(QStandardPaths::GenericStateLocation) + "/tensorloom/drafts"};
}

} // namespace

DraftFolder::DraftFolder() : DraftFolder(allDrafts().filePath(QUuid::createUuid().toString(QUuid::Id128))) {}

DraftFolder::DraftFolder(QString path) : m_path(std::move(path)), m_lock(m_path + ".lock") {
    m_lock.setStaleLockTime(0); // it is stale only once its process has ended
}

std::vector<std::shared_ptr<DraftFolder>> DraftFolder::abandoned() {
    std::vector<std::shared_ptr<DraftFolder>> found;
    for (const QFileInfo& entry :
         allDrafts().entryInfoList(QDir::Dirs | QDir::NoDotAndDotDot, QDir::Time | QDir::Reversed)) {
        auto folder = std::make_shared<DraftFolder>(entry.filePath());
        if (!folder->lock())
            continue;
        if (QFile::exists(entry.filePath() + "/" + kModel))
            found.push_back(std::move(folder));
        else
            folder->remove();
    }
    return found;
}

bool DraftFolder::lock() {
    return m_lock.isLocked() || (allDrafts().mkpath(".") && m_lock.tryLock());
}

std::string DraftFolder::file(const char* name) const {
    return (m_path + "/" + name).toStdString();
}

Result<void> DraftFolder::write(const Draft& draft, WeightPlaces& places) {
    if (!lock() || !QDir().mkpath(m_path))
        return failure("The folder {} cannot be made.", m_path.toStdString());
    QFile::setPermissions(m_path, QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
    const QJsonObject facts{{"title", draft.title},
                            {"path", draft.path},
                            {"taken", draft.taken.toMSecsSinceEpoch()},
                            {"inode", static_cast<qint64>(draft.stamp.inode)},
                            {"size", static_cast<qint64>(draft.stamp.size)},
                            {"modified", static_cast<qint64>(draft.stamp.modified)}};
    return writeFile(file(kAbout), QJsonDocument(facts).toJson().toStdString()).and_then([&] {
        return writeDraft(*draft.model, file(kModel), places);
    });
}

Result<Draft> DraftFolder::read() const {
    Result<OpenedModel> opened = openDraft(file(kModel));
    if (!opened)
        return failure("{}: {}", file(kModel), opened.error().message);
    Model model = *opened->model;
    model.storedTypesMayBeStale = true;
    const QJsonObject facts = about();
    Draft draft{
        std::make_shared<const Model>(std::move(model)),
        facts["title"].toString("untitled"),
        facts["path"].toString(),
        {static_cast<uint64_t>(facts["inode"].toInteger()), facts["size"].toInteger(), facts["modified"].toInteger()}};
    if (startOfSaveOf(draft.path).isValid())
        draft.stamp = FileStamp::of(draft.path.toStdString());
    return draft;
}

QJsonObject DraftFolder::about() const {
    QFile json(m_path + "/" + kAbout);
    return QJsonDocument::fromJson(json.open(QFile::ReadOnly) ? json.readAll() : "").object();
}

void DraftFolder::noteSaving(const QDateTime& start) const {
    if (QFile note(m_path + "/" + kSaving); note.open(QFile::ReadWrite))
        note.write(start.toString(Qt::ISODateWithMs).toUtf8());
}

QDateTime DraftFolder::startOfSaveOf(const QString& path) const {
    constexpr int kClockTick = 20; // milliseconds by which a file's time may lag
    constexpr int kLongestSilence = 2;
    QFile note(m_path + "/" + kSaving);
    const QDateTime start = QDateTime::fromString(note.open(QFile::ReadOnly) ? note.readAll() : "", Qt::ISODateWithMs);
    const QDateTime written = QFileInfo(path).lastModified(QTimeZone::UTC);
    const bool isOurs = start.isValid() && written.isValid() && start <= written.addMSecs(kClockTick) &&
                        written <= QFileInfo(note).lastModified(QTimeZone::UTC).addSecs(kLongestSilence);
    return isOurs ? start : QDateTime();
}

bool DraftFolder::isOvertaken() const {
    const QDateTime start = startOfSaveOf(about()["path"].toString());
    return start.isValid() && about()["taken"].toInteger() < start.toMSecsSinceEpoch();
}

void DraftFolder::withdraw() const {
    QFile::remove(m_path + "/" + kModel);
}

void DraftFolder::remove() {
    withdraw();
    QDir(m_path).removeRecursively();
    m_lock.unlock();
}

} // namespace tensorloom::ui
