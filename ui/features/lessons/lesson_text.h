#pragma once

#include "engine/tensor/stored_array.h"

#include <QLabel>

#include <map>

namespace tensorloom::ui {

// A paragraph of a lesson. Markdown may have formulas between dollar signs, and pictures from among `files`. HTML in it
// stays text, and nothing is fetched from outside the document.
class LessonText : public QLabel {
public:
    explicit LessonText(const QString& name, const char* role = "");

    // Hides the label while there is nothing to say.
    void setWords(const QString& words, bool isMarkdown, const std::map<std::string, Stored>& files);

protected:
    void changeEvent(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void typeset();

    QString m_words;
    bool m_isMarkdown = false;
    std::map<std::string, Stored> m_files;
};

} // namespace tensorloom::ui
