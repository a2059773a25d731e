#pragma once

#include "engine/onnx/weight_files.h"

#include <QLockFile>
#include <QString>

#include <memory>
#include <vector>

namespace tensorloom::ui {

// Unsaved work, with what is needed to carry on with it.
struct Draft {
    Snapshot model;
    QString title;
    QString path;    // empty if it was never saved
    FileStamp stamp; // of that file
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
    // Leaves the weights, which later drafts may refer to.
    void withdraw() const;
    void remove();

private:
    bool lock();
    std::string file(const char* name) const;

    QString m_path;
    QLockFile m_lock;
};

} // namespace tensorloom::ui
