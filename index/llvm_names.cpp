#include "index/llvm_names.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Demangle/MicrosoftDemangle.h>
#include <llvm/Demangle/Utility.h>

char *llvm_name_from_msvc(const char *mangled, bool *is_data)
{
    using namespace llvm::ms_demangle;
    Demangler demangler;
    std::string_view rest = mangled;
    const SymbolNode *symbol = demangler.parse(rest);
    if (demangler.Error || !symbol || symbol->kind() == NodeKind::Md5Symbol)
        return nullptr;
    *is_data = symbol->kind() != NodeKind::FunctionSymbol;
    if (*is_data || !symbol->Name)
        return nullptr;

    llvm::itanium_demangle::OutputBuffer text;
    symbol->Name->output(text, OF_NoTagSpecifier);
    text += '\0';
    return text.getBuffer();
}

char *llvm_name_from_itanium(const char *mangled, bool *is_data)
{
    llvm::ItaniumPartialDemangler demangler;
    if (demangler.partialDemangle(mangled))
        return nullptr;
    if (demangler.isFunction())
        return demangler.getFunctionName(nullptr, nullptr);
    // Thunks, clones and Rust's functions come here, beside tables and guard variables.
    const std::string_view kind = std::string_view(mangled).substr(2, 2);
    for (const char *data : {"TV", "TT", "TI", "TS", "TC", "GV", "GR"})
        *is_data |= kind == data;
    return *is_data ? nullptr : llvm::itaniumDemangle(mangled, false);
}

char *llvm_name_from_rust(const char *mangled)
{
    return llvm::rustDemangle(mangled);
}
