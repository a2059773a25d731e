#pragma once

#include "engine/generation/attention_maps.h"

#include <QWidget>

class QComboBox;
class QLabel;

namespace tensorloom::ui {

// For one layer, a line of the text for each head, with each token tinted by how much the last one looks at it.
class AttentionView : public QWidget {
public:
    AttentionView();

    // `tokens` are the spellings of the text's last ones.
    void setMaps(const Result<std::vector<AttentionMap>>& maps, std::vector<std::string> tokens);

private:
    class Lines;

    void refresh();

    std::vector<AttentionMap> m_maps;
    QComboBox* m_layer;
    QLabel* m_caption;
    Lines* m_lines;
};

} // namespace tensorloom::ui
