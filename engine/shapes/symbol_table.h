#pragma once

#include "engine/shapes/inference.h"

#include <unordered_map>

namespace tensorloom {

// The symbols of one inference, and what the graph has so far implied about them.
class SymbolTable {
public:
    explicit SymbolTable(std::vector<SymbolInfo> ofInputs);

    // For a size that depends on the data that `op` sees.
    Dim fresh(std::string_view stem, const Dim& bound, int64_t least, OpId op);
    // The meaning of a size as the file stores it. A name that is new becomes a symbol of `op`.
    Dim fromFile(const Dim& stored, OpId op);

    Dim resolve(Dim dim) const;
    // The one that is nicer to read: a number, else a formula of the inputs, else the shorter.
    const Dim& better(const Dim& a, const Dim& b) const;
    // Takes resolved sizes. From now on, resolve() spells them alike where one of them is a symbol.
    void equate(const Dim& a, const Dim& b, OpId op);
    void noteBroadcast(const Dim& a, const Dim& b, OpId op);

    // Sentences on what is known of these symbols beyond their names, each with its source.
    std::string remarksOn(const Model& model, const std::set<std::string>& names) const;

    // Equal for two tables that have been told the same.
    uint64_t fingerprint() const { return m_fingerprint; }

    // Hands over the symbols and equalities. Fresh symbols that turned out to be known are spelled out.
    void finish(const Model& model, Shapes& shapes);

private:
    struct Replacement {
        Dim value;
        OpId op;
    };

    bool isFresh(const std::string& name) const { return bool(m_symbols[m_indices.at(name)].op); }
    bool record(Equality equality);
    void note(const std::string& change);

    std::vector<SymbolInfo> m_symbols;
    std::unordered_map<std::string, size_t> m_indices;
    std::unordered_map<std::string, int> m_stemCounts;
    std::unordered_map<std::string, Dim> m_fromFile;
    std::unordered_map<std::string, Replacement> m_replacements;
    std::unordered_map<std::string, Interval> m_narrowed; // by a symbol that it has replaced
    std::vector<Equality> m_equalities;
    std::set<std::string> m_recorded;
    uint64_t m_fingerprint = 0;
};

} // namespace tensorloom
