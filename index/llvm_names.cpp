#include "index/llvm_names.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Demangle/MicrosoftDemangle.h>
#include <llvm/Demangle/Utility.h>

llvm_name llvm_name_from_msvc(const char *mangled)
{
    using namespace llvm::ms_demangle;
    Demangler demangler;
    std::string_view rest = mangled;
    const SymbolNode *symbol = demangler.parse(rest);
    if (demangler.Error || !symbol || !symbol->Name || symbol->kind() == NodeKind::Md5Symbol)
        return {};
    if (symbol->kind() != NodeKind::FunctionSymbol)
        return {nullptr, true, false};

    llvm::itanium_demangle::OutputBuffer text;
    symbol->Name->output(text, OF_Default);
    text += '\0';
    const auto *signature = static_cast<const FunctionSymbolNode *>(symbol)->Signature;
    const bool is_thunk =
        signature && (signature->kind() == NodeKind::ThunkSignature ||
                      (signature->FunctionClass & (FC_StaticThisAdjust | FC_VirtualThisAdjust)));
    return {text.getBuffer(), false, is_thunk};
}

llvm_name llvm_name_from_itanium(const char *mangled)
{
    llvm::ItaniumPartialDemangler demangler;
    if (demangler.partialDemangle(mangled))
        return {};
    if (demangler.isFunction())
        return {demangler.getFunctionName(nullptr, nullptr), false, false};
    // Thunks, clones and Rust's functions come here, beside tables and guard variables.
    const std::string_view kind = std::string_view(mangled).substr(2, 2);
    for (const char *data : {"TV", "TT", "TI", "TS", "TC", "GV", "GR"}) {
        if (kind == data)
            return {nullptr, true, false};
    }
    return {llvm::itaniumDemangle(mangled, false), false, false};
}

llvm_name llvm_name_from_rust(const char *mangled)
{
    return {llvm::rustDemangle(mangled), false, false};
}
