#pragma once

#include "engine/onnx/model_file.h"
#include "ui/document/draft_folder.h"
#include "ui/kit/worker.h"

#include <QObject>
#include <QTimer>

namespace tensorloom::ui {

class Document;

// A document's life on disk. It keeps a draft of unsaved work against a crash, and notices when another program
// changes the document's files. Destroying it removes the draft.
class Storage : public QObject {
    Q_OBJECT
public:
    explicit Storage(Document& document);
    ~Storage() override;

    // For a save or an export, which reports through progressed().
    WriteControl control();
    void stopWriting();

    // Around a save of `model`, whatever its outcome.
    void beginSave(const Snapshot& model);
    void endSave() { m_saving = nullptr; }
    // Takes the document's file as it now is for our own.
    void acceptFile();
    bool wouldOverwriteOthersWork() const;
    // Carries on in the folder of a restored draft.
    void adopt(std::shared_ptr<DraftFolder> folder, const FileStamp& stamp);

signals:
    void progressed(int done, int total);
    void changedOnDisk(const QString& message);

private:
    FileStamp stampOnDisk() const;
    void keepDraft();
    void lookAtFiles();

    Document& m_document;
    WeightPlaces m_places;
    std::stop_source m_stop;
    FileStamp m_accepted;
    FileStamp m_seen;
    bool m_hasToldOfWeights = false;
    std::shared_ptr<DraftFolder> m_folder;
    Snapshot m_drafted; // null while there is no draft
    Snapshot m_saving;
    QDateTime m_saveStart;
    bool m_isFailing = false;
    QTimer m_timer;
    Worker m_drafter;
};

} // namespace tensorloom::ui
