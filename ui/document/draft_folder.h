#pragma once

#include "engine/onnx/weight_files.h"

#include <QDateTime>
#include <QLockFile>
#include <QString>

#include <memory>
#include <vector>

class QJsonObject;

namespace tensorloom::ui {

// Unsaved work, with what is needed to carry on with it.
struct Draft {
    Snapshot model;
    QString title;
    QString path;    // empty if it was never saved
    FileStamp stamp; // of that file
    QDateTime taken = QDateTime::currentDateTimeUtc();
};

// Where one document keeps its draft, in the user's state folder. It is locked while this object lives, so a folder
// without a lock was left by an editor that crashed. One thread at a time.
class DraftFolder {
public:
    // A new one, which exists on disk from the first write.
    DraftFolder();
    explicit DraftFolder(QString path);
    // Takes every folder with a draft that no running editor holds, oldest first.
    static std::vector<std::shared_ptr<DraftFolder>> abandoned();

    Result<void> write(const Draft& draft, WeightPlaces& places);
    Result<Draft> read() const;
    // A crash may fall between a save and the end of its draft. This says that a save which began at `start` is still
    // going on, so that its file can later be told from another program's. Safe in any thread.
    void noteSaving(const QDateTime& start) const;
    // Whether such a save has put all of the draft's work in the document's file.
    bool isOvertaken() const;
    // Leaves the weights, which later drafts may refer to.
    void withdraw() const;
    void remove();

private:
    bool lock();
    QJsonObject about() const;
    // Invalid unless that save wrote the file as it now is.
    QDateTime startOfSaveOf(const QString& path) const;
    std::string file(const char* name) const;

    QString m_path;
    QLockFile m_lock;
};

} // namespace tensorloom::ui
