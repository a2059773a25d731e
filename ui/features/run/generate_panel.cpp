// A language model's text: streamed, or stepped a token at a time with the odds of the next.

#include "engine/generation/decoder.h"
#include "engine/generation/tokenizer.h"
#include "engine/runtime/profiling.h"
#include "ui/document/document.h"
#include "ui/features/run/attention_view.h"
#include "ui/features/run/input_files.h"
#include "ui/features/run/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/share_bars.h"

#include <QComboBox>
#include <QElapsedTimer>
#include <QPlainTextEdit>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

// The text on show may start with the token that the tokenizer puts before every text.
std::vector<int64_t> tokensOf(const Tokenizer& words, const std::string& prompt) {
    std::vector<int64_t> tokens = orFail(words.encode(prompt));
    if (tokens.size() > 1 && tokens[0] == tokens[1] && words.isSpecial(tokens[0]))
        tokens.erase(tokens.begin());
    return tokens;
}

// What it adds to a text, with blanks made visible.
std::string readableToken(const Tokenizer& words, int64_t before, int64_t token) {
    const std::string start = orFail(words.decode(std::array{before}, Tokenizer::Special::Kept));
    const std::string both = orFail(words.decode(std::array{before, token}, Tokenizer::Special::Kept));
    return visibleToken(both.starts_with(start) ? both.substr(start.size()) : words.spellingOf(token));
}

class GeneratePanel : public QWidget {
public:
    explicit GeneratePanel(Document& document)
        : m_document(document), m_text(new QPlainTextEdit), m_attention(new AttentionView),
          m_odds(makeList("Next token", 3, "Type a prompt. Step then lists the odds of the next token.")),
          m_status(makeLabel({}, "muted")),
          m_temperature(makeChoice("Temperature", "How freely the next token is drawn by its odds",
                                   {"Likeliest", "Temperature 0.5", "Temperature 1", "Temperature 1.5"})),
          m_go(makeButton("Generate", "Go on from the text, until the model ends it",
                          [this] { m_worker.isBusy() ? m_worker.cancel() : advance(kMostTokensAtOnce); })),
          m_back(makeButton("Back", "Take the last token back", [this] { goBack(); })) {
        nameControl(m_text, "Prompt", "The model goes on from this text");
        m_text->setPlaceholderText("A prompt, for a language model that was trained here or has a tokenizer.json");
        m_text->setTabChangesFocus(true);
        m_status->setAccessibleName("Generation summary");
        m_status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        m_odds->setColumnWidth(0, 170);
        m_odds->setColumnWidth(1, 64);
        showShareBars(m_odds, 2);
        m_attention->hide();
        QPushButton* step = makeButton("Step", "Add one token, and list the odds of the next",
                                       [this] { advance(m_odds->topLevelItemCount() > 0 ? 1 : 0); });
        setLayout(columnLayout({rowLayout({m_go, step, m_back, BoxItem::spring(1), m_temperature}),
                                {m_text, 2},
                                m_status,
                                {m_odds, 4},
                                {m_attention, 5}},
                               {.margins = {16, 2, 16, 6}}));
        onRowChosen(m_odds, [this](QTreeWidgetItem* row) {
            m_worker.cancel();
            m_tokens.push_back(row->data(0, Qt::UserRole).toLongLong());
            advance(0);
        });
        connect(m_text, &QPlainTextEdit::textChanged, this, [this] {
            if (m_isWriting)
                return;
            m_worker.cancel();
            m_tokens.clear();
            m_odds->clear();
            refresh();
        });
        connect(&document, &Document::modelChanged, this, [this] {
            m_tokens.clear(); // its vocabulary may have changed
            m_odds->clear();
            refresh();
        });
        connect(&m_worker, &Worker::busyChanged, this, &GeneratePanel::refresh);
        document.track(m_worker, "Generating");
        refresh();
    }

private:
    static constexpr int kMostTokensAtOnce = 128;
    static constexpr int kListedTokens = 10;

    struct Candidate {
        int64_t token;
        std::string spelling;
        double odds;
    };
    struct Progress {
        std::vector<int64_t> tokens;
        std::string words;
        std::vector<Candidate> next;
        double seconds = 0;
    };

    void refresh() {
        m_go->setText(m_worker.isBusy() ? "Stop" : "Generate");
        m_back->setEnabled(m_tokens.size() > 1);
    }

    void goBack() {
        m_worker.cancel();
        m_tokens.pop_back();
        advance(0);
    }

    void advance(int count) {
        const auto start = [this, count](const std::filesystem::path& tokenizer) {
            m_worker.cancel();
            m_watcher.cancel();
            m_worker.start([this, count, tokenizer, model = m_document.shown(), tokens = m_tokens,
                            prompt = m_text->toPlainText().toStdString(),
                            temperature = 0.5 * m_temperature->currentIndex()](const Job& job) {
                const Result<void> done = attempt([&] {
                    if (tokenizer.empty() || m_tokenizerPath != tokenizer) {
                        m_tokenizer =
                            tokenizer.empty() ? Tokenizer::of(*model).value() : orFail(Tokenizer::open(tokenizer));
                        m_tokenizerPath = tokenizer;
                    }
                    if (m_decoded != model) {
                        m_decoder = orFail(Decoder::of(model));
                        m_decoded = model;
                    }
                    generate(job, m_tokenizer, tokens.empty() ? tokensOf(m_tokenizer, prompt) : tokens, count,
                             temperature);
                    job.deliver([this, model, words = m_tokenizer] { showAttention(model, words); });
                });
                if (!done)
                    job.deliver([this, problem = done.error()] { m_document.refuse(problem); });
            });
        };
        if (Tokenizer::of(*m_document.shown()))
            start({});
        else
            withTokenizer(this, m_document, start);
    }

    // On a worker of its own, so that the next step need not wait for it.
    void showAttention(const Snapshot& model, const Tokenizer& words) {
        m_watcher.start([this, model, words, tokens = m_tokens](const Job& job) {
            std::vector<std::string> spellings;
            for (size_t place = 0; place < tokens.size(); ++place)
                spellings.push_back(attempt([&] {
                                        return readableToken(words, tokens[place > 0 ? place - 1 : 0], tokens[place]);
                                    }).value_or("?"));
            job.deliver([this, spellings, maps = attentionAfter(model, tokens, {.stop = job.stop()})] {
                m_attention->setMaps(maps, spellings);
                m_attention->show();
            });
        });
    }

    // On the worker's thread.
    void generate(const Job& job, const Tokenizer& words, std::vector<int64_t> tokens, int count, double temperature) {
        constexpr int kMillisecondsBetweenReports = 80; // painting takes a core from the model
        QElapsedTimer sinceReport;
        sinceReport.start();
        for (int made = 0; !job.isCancelled(); ++made) {
            QElapsedTimer timer;
            timer.start();
            const std::vector<float> scores = orFail(m_decoder->scoresAfter(tokens, {.stop = job.stop()}));
            const double seconds = made > 0 ? static_cast<double>(timer.nsecsElapsed()) * 1e-9 : 0;
            const int64_t chosen = orFail(chooseToken(scores, temperature, m_random));
            const bool isLast = made == count || (made > 0 && words.isSpecial(tokens.back()));
            if (isLast || sinceReport.hasExpired(kMillisecondsBetweenReports)) {
                Progress progress{tokens, orFail(words.decode(tokens, Tokenizer::Special::Kept)), {}, seconds};
                const std::vector<double> odds = oddsOf(scores, temperature);
                for (const int64_t token : likeliestTokens(scores, kListedTokens))
                    progress.next.push_back({token, readableToken(words, tokens.back(), token), odds[token]});
                job.deliver([this, progress] { present(progress); });
                sinceReport.restart();
            }
            if (isLast)
                return;
            tokens.push_back(chosen);
        }
    }

    void present(const Progress& progress) {
        m_tokens = progress.tokens;
        m_isWriting = true;
        m_text->setPlainText(qs(progress.words));
        m_text->moveCursor(QTextCursor::End);
        m_isWriting = false;
        m_odds->clear();
        for (const Candidate& candidate : progress.next) {
            QTreeWidgetItem* row = makeListRow({candidate.spelling, text("{:.1f}%", 100 * candidate.odds)});
            row->setData(0, Qt::UserRole, qlonglong{candidate.token});
            row->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
            row->setData(2, kShareRole, candidate.odds);
            m_odds->addTopLevelItem(row);
        }
        m_status->setText(qs(counted(std::ssize(m_tokens), "token") +
                             (progress.seconds > 0 ? ", the last in " + durationText(progress.seconds) : "") +
                             ". Click a token to take it next."));
        refresh();
    }

    Document& m_document;
    QPlainTextEdit* m_text;
    AttentionView* m_attention;
    QTreeWidget* m_odds;
    QLabel* m_status;
    QComboBox* m_temperature;
    QPushButton* m_go;
    QPushButton* m_back;
    std::vector<int64_t> m_tokens; // of the text on show, unless that was typed since
    bool m_isWriting = false;
    Snapshot m_decoded; // these five belong to the worker's thread
    std::filesystem::path m_tokenizerPath;
    Tokenizer m_tokenizer;
    std::optional<Decoder> m_decoder;
    std::mt19937_64 m_random{std::random_device()()};
    Worker m_watcher;
    Worker m_worker;
};

} // namespace

QWidget* makeGeneratePanel(DocumentView& view) {
    return new GeneratePanel(view.document());
}

} // namespace tensorloom::ui
