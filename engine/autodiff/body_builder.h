#pragma once

#include "engine/autodiff/term.h"

namespace tensorloom::autodiff {

// While it lives, a Builder adds its ops to a new body.
class BodyBuilder {
public:
    BodyBuilder(Builder& builder, std::string_view name)
        : m_builder(builder),
          m_outer(std::exchange(builder.site, {builder.edit().addGraph(std::string(name)), builder.site.stem})) {}
    BodyBuilder(const BodyBuilder&) = delete;
    BodyBuilder& operator=(const BodyBuilder&) = delete;
    ~BodyBuilder() { m_builder.site = m_outer; }

    GraphId graph() const { return m_builder.site.graph; }

    Term input(ElementType element) {
        const Term term = m_builder.newTerm(element, "in");
        m_builder.edit().addInput(graph(), term.id, {element});
        return term;
    }

    // Runtimes want each output to be a result of the body's own, and no two to be the same.
    void output(const Term& term) { m_builder.edit().addOutput(graph(), call("Identity", {term}).id, {term.element}); }

private:
    Builder& m_builder;
    Builder::Site m_outer;
};

} // namespace tensorloom::autodiff
