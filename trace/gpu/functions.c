#include "trace/gpu/functions.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define FUNCTION_LIMIT 16384

/** Consecutive numbers. A space follows each name, and "-" stands for one that is not known. */
struct group {
    uint16_t first;
    enum gpu_layer layer;
    const char *prefix, *names;
};

// Windows 10 builds 10240, 17134 and 18990 agree on each number that they share. 4013 and 4014 do
// little but call the driver's DPC and ISR; 5043 is the driver's call back to the kernel.
static const struct group groups[] = {
    {0, GPU_LAYER_KERNEL, "", "DriverEntry DxgkCreateClose DxgkInternalDeviceIoctl "},
    {1000, GPU_LAYER_KERNEL, "Dpi",
     "AddDevice DispatchClose DispatchCreate DispatchInternalIoctl DispatchIoctl DispatchPnp "
     "DispatchPower DispatchSystemControl DriverUnload "},
    {2000, GPU_LAYER_KERNEL, "Dxgk",
     "ProcessCallout OpenAdapter CloseAdapter CreateAllocation QueryResourceInfo OpenResource "
     "DestroyAllocation SetAllocationPriority QueryAllocationResidency CreateDevice "
     "DestroyDevice Lock Unlock Render GetRuntimeData QueryAdapterInfo Escape GetDisplayModeList "
     "SetDisplayMode GetMultisampleMethodList Present GetSharedPrimaryHandle CreateOverlay "
     "UpdateOverlay FlipOverlay DestroyOverlay WaitForVerticalBlankEvent SetVidPnSourceOwner "
     "GetDeviceState SetContextSchedulingPriority GetContextSchedulingPriority "
     "SetProcessSchedulingPriorityClass GetProcessSchedulingPriorityClass "
     "ReleaseProcessVidPnSourceOwners GetScanLine SetQueuedLimit PollDisplayChildren "
     "InvalidateActiveVidPn CheckOcclusion CreateContext DestroyContext "
     "CreateSynchronizationObject DestroySynchronizationObject WaitForSynchronizationObject "
     "SignalSynchronizationObject WaitForIdle CheckMonitorPowerState CheckExclusiveOwnership "
     "SetDisplayPrivateDriverFormat QueryStatistics OpenSynchronizationObject CreateKeyedMutex "
     "OpenKeyedMutex DestroyKeyedMutex AcquireKeyedMutex ReleaseKeyedMutex "
     "ConfigureSharedResource GetOverlayState CheckVidPnExclusiveOwnership "
     "CheckSharedResourceAccess GetPresentHistory CreateOutputDupl DestroyOutputDupl "
     "OutputDuplGetFrameInfo OutputDuplGetMetaData OutputDuplGetPointerShapeData "
     "CreateKeyedMutex2 OpenKeyedMutex2 AcquireKeyedMutex2 ReleaseKeyedMutex2 OfferAllocations "
     "ReclaimAllocations OutputDuplReleaseFrame QueryResourceInfoFromNtHandle ShareObjects "
     "OpenNtHandleFromName OpenResourceFromNtHandle SetVidPnSourceOwner1 EnumAdapters "
     "PinDirectFlipResources UnpinDirectFlipResources GetPathsModality OpenAdapterFromLuid "
     "WaitForVerticalBlankEvent2 SetContextInProcessSchedulingPriority "
     "GetContextInProcessSchedulingPriority OpenSyncObjectFromNtHandle "
     "NotifyProcessFreezeCallout GetSharedResourceAdapterLuid SetStereoEnabled "
     "GetCachedHybridQueryValue CacheHybridQueryValue PresentMultiPlaneOverlay "
     "CheckMultiPlaneOverlaySupport SetIndependentFlipMode ConfirmToken NotifyProcessThawCallout "
     "SetPresenterViewMode ReserveGpuVirtualAddress FreeGpuVirtualAddress MapGpuVirtualAddress "
     "CreateContextVirtual SubmitCommand Lock2 Unlock2 DestroyAllocation2 "
     "UpdateGpuVirtualAddress CheckMultiPlaneOverlaySupport2 CreateSwapChain OpenSwapChain "
     "DestroySwapChain AcquireSwapChain ReleaseSwapChain AbandonSwapChain "
     "SetDodIndirectSwapchain MakeResident Evict CreatePagingQueue DestroyPagingQueue "
     "QueryVideoMemoryInfo ChangeVideoMemoryReservation GetSwapChainMetadata InvalidateCache "
     "GetResourcePresentPrivateDriverData SetStablePowerState QueryClockCalibration - "
     "AdjustFullscreenGamma - - SetVidPnSoureHwProtection MarkDeviceAsError "
     "UpdateAllocationProperty SetFSEBlock QueryFSEBlock VmBusCreateChannel VmBusSendSyncMessage "
     "VmBusProcessMessage GetAllocationPriority SetYieldPercentage "
     "SetProcessSchedulingPriorityBand SetMemoryBudgetTarget GetYieldPercentage "
     "GetProcessSchedulingPriorityBand GetMemoryBudgetTarget - - - CreateProtectedSession "
     "DestroyProtectedSession QueryProtectedSessionStatus QueryProtectedSessionInfoFromNtHandle "
     "OpenProtectedSessionFromNtHandle CreateHwQueue DestroyHwQueue "
     "SetProcessDeviceRemovalSupport GetProcessDeviceRemovalSupport CreateBundleObject "
     "ExtractBundleObject OpenKeyedMutexFromNtHandle SubmitCommandToHwQueue "
     "SubmitSignalSyncObjectsToHwQueue SubmitWaitForSyncObjectsToHwQueue "
     "PresentMultiPlaneOverlay2 PresentMultiPlaneOverlay3 InvalidateMonitorConnections "
     "GetMonitorDeviceObject PersistPathsModality - - FinalizePathsModality "
     "EnumerateModesForPathsModality UpdateGdiInfo CompleteTopologyTransition - - "
     "QueryDisplayConfig ConvertPathsModalityToDisplayConfig ConvertDisplayConfigToDevMode "
     "HandleForceProjectionMonitor IsPortraitFirstTarget DesktopSwitch "
     "IsVidPnSourceOwnerExclusive DisplayOnOff DisplayConfigDeviceInfo GetAdapterDeviceDesc - - "
     "BeginTopologyTransition FlushPresentHistory SignalSynchronizationObjectFromGpu "
     "SignalSynchronizationObjectFromGpu2 GetDWMVerticalBlankEvent GetDpiOverrideForSource "
     "ProcessLockScreen StatusChangeNotify SessionConnected PreSessionDisconnected "
     "SessionDisconnected SessionReconnected AddSurfaceToSwapChain RemoveSurfaceFromSwapChain "
     "UnOrderedPresentSwapChain "},
    {2203, GPU_LAYER_KERNEL, "",
     "NtDxgkGetProcessList DxgkOpenSyncObjectNtHandleFromName "
     "DxgkOpenBundleObjectNtHandleFromName DxgkCreateTrackedWorkload DxgkDestroyTrackedWorkload "},
    {3000, GPU_LAYER_KERNEL, "DxgkCdd",
     "Create Destroy Enable Disable GetDisplayModeList GetDriverCaps Lock Unlock Present "
     "SetGammaRamp SetPalette SetPointerPosition SetPointerShape TerminateThread SetOrigin "
     "WaitForVerticalBlankEvent SyncGPUAccess CreateAllocation DestroyAllocation BltToPrimary "
     "GdiCommand DrvBitBlt DrvColorFill DrvStrokePath DrvAlphaBlend DrvLineTo DrvFillPath "
     "DrvStrokeAndFillPath DrvStretchBltROP DrvPlgBlt DrvStretchBlt DrvTextOut DrvGradientFill "
     "DrvTransparentBlt OpenResource QueryResourceInfo SubmitPresentHistory CreateDeviceBitmap "
     "UpdateGdiMem AddCommand EnableLite AssertModeInternal SetLiteModeChange PresentDisplayOnly "
     "SignalGdiContext WaitGdiContext SignalDxContext WaitDxContext StartDxInterop EndDxInterop "
     "AddD3DDirtyRect DxGdiInteropFailed SyncDxAccess FlushCpuCache LockMdlPages "
     "OpenResourceFromNtHandle QueryResourceInfoFromNtHandle UnlockMdlPages TrimStagingSize "
     "ReuseDeviceBitmapEx "},
    {4000, GPU_LAYER_DRIVER, "DpiDxgkDdi",
     "AddDevice StartDevice StopDevice RemoveDevice DispatchIoRequest QueryChildRelations "
     "QueryChildStatus QueryDeviceDescriptor SetPowerState NotifyAcpiEvent Unload "
     "ControlEtwLogging QueryInterface "},
    {4013, GPU_LAYER_DRIVER, "Dpi", "DpcForIsr FdoMessageInterruptRoutine "},
    {4015, GPU_LAYER_KERNEL, "VidSch", "DdiNotifyInterrupt iCallNotifyInterruptAtISR "},
    {4017, GPU_LAYER_DRIVER, "DpiDxgkDdi",
     "StopDeviceAndReleasePostDisplayOwnership GetChildContainerId NotifySurpriseRemoval "},
    {4020, GPU_LAYER_KERNEL, "",
     "DpiFdoThermalActiveCooling DpiFdoThermalPassiveCooling DxgkCbIndicateChildStatus "
     "DpiPNPPowerRelated "},
    {4024, GPU_LAYER_DRIVER, "DpiDxgkDdi", "SaveMemoryForHotUpdate RestoreMemoryForHotUpdate "},
    {5000, GPU_LAYER_DRIVER, "Ddi",
     "QueryAdapterInfo CreateDevice CreateAllocation DescribeAllocation "
     "GetStandardAllocationDriverData DestroyAllocation AcquireSwizzlingRange "
     "ReleaseSwizzlingRange Patch CommitVidPn SetVidPnSourceAddress SetVidPnSourceVisibility "
     "UpdateActiveVidPnPresentPath SubmitCommand PreemptCommand QueryCurrentFence "
     "BuildPagingBuffer SetPalette SetPointerShape SetPointerPosition ResetFromTimeout "
     "RestartFromTimeout Escape CollectDbgInfo RecommendFunctionalVidPn IsSupportedVidPn "
     "EnumVidPnCofuncModality DestroyDevice OpenAllocation CloseAllocation Render Present "
     "CreateOverlay UpdateOverlay FlipOverlay DestroyOverlay GetScanLine RecommendMonitorModes "
     "ControlInterrupt StopCapture RecommendVidPnTopology CreateContext DestroyContext "},
    {5043, GPU_LAYER_KERNEL, "Ddi", "NotifyDpc "},
    {5044, GPU_LAYER_DRIVER, "Ddi",
     "SetDisplayPrivateDriverFormat RenderKm AddTargetMode QueryVidPnHWCapability "
     "PresentDisplayOnly QueryDependentEngineGroup QueryEngineStatus ResetEngine CancelCommand "
     "GetNodeMetadata ControlInterrupt2 CheckMultiPlaneOverlaySupport CalibrateGpuClock "
     "FormatHistoryBuffer GetRootPageTableSize SetRootPageTable - MapCpuHostAperture "
     "UnmapCpuHostAperture SubmitCommandVirtual CreateProcess DestroyProcess RenderGdi "
     "CheckMultiPlaneOverlaySupport2 SetStablePowerState SetVideoProtectedRegion "
     "CheckMultiPlaneOverlaySupport3 ControlModeBehavior UpdateMonitorLinkInfo "
     "ValidateUpdateAllocationProperty CreatePeriodicFrameNotification "
     "DestroyPeriodicFrameNotification SetTimingsFromVidPn SetTargetGamma SetTargetContentType "
     "SetTargetAnalogCopyProtection SetTargetAdjustedColorimetry DisplayDetectControl "
     "QueryConnectionChange ExchangePreStartInfo GetMultiPlaneOverlayCaps GetPostCompositionCaps "
     "ReadVirtualFunctionConfig WriteVirtualFunctionConfig WriteVirtualFunctionConfigBlock "
     "ReadVirtualFunctionConfigBlock QueryProbedBars GetVendorAndDevice GetDeviceLocation "
     "ResetVirtualFunction SetVirtualFunctionPowerState GetResourceForBar "
     "QueryVirtualFunctionLuid GetGpuPartitionInfo GetVirtualGpuProfile SetGpuPartitionCount "
     "CreateVirtualGpu SetVirtualGpuResources DestroyVirtualGpu GetVirtualGpuInfo "
     "SetVirtualGpuVmBus VirtualGpuDriverEscape QueryMitigatedRangeCount QueryMitigatedRanges "
     "CreateProtectedSession DestroyProtectedSession CreateHwQueue DestroyHwQueue "
     "SubmitCommandToHwQueue SetVirtualMachineData SetSchedulingLogBuffer SetupPriorityBands "
     "NotifyFocusPresent SetContextSchedulingProperties SuspendContext ResumeContext "
     "SetVidPnSourceAddressWithMultiPlaneOverlay SetVidPnSourceAddressWithMultiPlaneOverlay2 "
     "SetVidPnSourceAddressWithMultiPlaneOverlay3 PostMultiPlaneOverlayPresent "
     "SetPowerComponentFState SetPowerPState PowerRuntimeControlRequest "
     "PowerRuntimeSetDeviceHandle QueryDiagnosticTypesSupport ControlDiagnosticReporting - - "
     "ResetHwEngine ResumeHwEngine SignalMonitoredFence PresentToHwQueue ValidateSubmitCommand "
     "GetBackingResource GetMmioRangeCount GetMmioRanges SetTrackedWorkloadPowerLevel "
     "ControlInterrupt3 "},
    {6000, GPU_LAYER_KERNEL, "DmmInterface",
     "AcquiredPreferredMonitorSourceMode ReleaseMonitorSourceMode GetNumSourceModes "
     "AcquireFirstSourceMode AcquireNextSourceMode AcquirePinnedSourceMode ReleaseSourceMode "
     "PinSourceMode UnpinSourceMode GetNumTargetModes AcquireFirstTargetMode "
     "AcquireNextTargetMode AcquriePinnedTargetMode ReleaseTargetMode CompareTargetMode "
     "PinTargetMode UnpinTargetMode IsTargetModeSupportedByMonitor GetNumPathsFromSource "
     "EnumPathTargetsFromSource GetPathSourceFromTarget AcquirePath ReleasePath AddPath "
     "RemovePath RemoveAllPaths PinScaling UnpinScaling PinRotation UnpinRotation "
     "RecommendVidPnTopology FindFirstAvailableTarget RestoreFromLkgForSource GetTopology "
     "AcquireSourceModeSet ReleaseSourceModeSet AcquireTargetModeSet ReleaseTargetModeSet "
     "AcquireMonitorSourceModeSet ReleaseMonitorSourceModeSet GetNumSources AcquireFirstSource "
     "AcquireNextSource ReleaseSource GetNumTargets AcquireFirstTarget AcquireNextTarget "
     "ReleaseTarget AcquireSourceSet ReleaseSourceSet AcquireTargetSet ReleaseTargetSet "
     "CreateVidPn CreateVidPnFromActive CreateVidPnCopy ReleaseVidPn "
     "IsUsingDefaultMonitorProfile IsMonitorConnected RemoveCopyProtection GetPathImportance "
     "GetNumPaths EnumPaths "},
    {7000, GPU_LAYER_KERNEL, "DmmMiniportInterface",
     "GetNumSourceModes AcquireFirstSourceMode AcquireNextSourceMode AcquirePinnedSourceMode "
     "ReleaseSourceMode CreateNewSourceMode AddSourceMode PinSourceMode GetNumTargetModes "
     "AcquireFirstTargetMode AcquireNextTargetMode AcquirePinnedTargetMode ReleaseTargetMode "
     "CreateNewTargetMode AddTargetMode PinTargetMode GetNumMonitorSourceModes "
     "AcquirePreferredMonitorSourceMode AcquireFirstMonitorSourceMode "
     "AcquireNextMonitorSourceMode CreateNewMonitorSourceMode AddMonitorSourceMode "
     "ReleaseMonitorSourceMode GetNumMonitorFrequencyRanges AcquireFirstMonitorFrequencyRange "
     "AcquireNextMonitorFrequencyRange ReleaseMonitorFrequencyRange GetNumMonitorDescriptors "
     "AcquireFirstMonitorDescriptor AcquireNextMonitorDescriptor ReleaseMonitorDescriptor "
     "GetNumPaths GetNumPathsFromSource EnumPathTargetsFromSource GetPathSourceFromTarget "
     "AcquirePath AcquireFirstPath AcquireNextPath UpdatePathSupport ReleasePath CreateNewPath "
     "AddPath GetTopology AcquireSourceModeSet ReleaseSourceModeSet CreateNewSourceModeSet "
     "AssignSourceModeSet AssignMultisamplingSet AcquireTargetModeSet ReleaseTargetModeSet "
     "CreateNewTargetModeSet AssignTargetModeSet AcquireMonitorSourceModeSet "
     "ReleaseMonitorSourceModeSet GetMonitorFrequencyRangeSet GetMonitorDescriptorSet "
     "QueryVidPnInterface QueryMonitorInterface RemovePath GetAdditionalMonitorModesSet "
     "ReleaseAdditionalMonitorModesSet "},
    {8000, GPU_LAYER_KERNEL, "",
     "ProbeAndLockPages UnlockPages MapViewOfAllocation UnmapViewOfAllocation "
     "ProcessHeapAllocate ProcessHeapRotate BootInt10ModeChange ResumeInt10ModeChange "
     "FlushAllocationCache NotifyVSync MakeProcessIdleToFlushTlb "
     "UpdateGpuVirtualAddressSystemCommand GdiRenderDuringCS WakeUpAdapter CsExitInitiated "
     "BlockListProcessing HoldAdapterLockThread PowerStateD3Transition "
     "VirtualCopyExclusiveAccess "},
    {12000, GPU_LAYER_KERNEL, "", "BLTQUEUE::Present "},
    {14000, GPU_LAYER_KERNEL, "", "ProcessOperations RecalculateBudgets "},
    {16000, GPU_LAYER_KERNEL, "DxgkShared",
     "AllocationObDeleteProcedure KeyedMutexObjectObDeleteProcedure SyncObjectObDeleteProcedure "
     "ProtectedSessionObDeleteProcedure BundleObjectObDeleteProcedure "},
};

// Places in `groups`, plus one, and in a group's names.
static uint8_t group_of[FUNCTION_LIMIT];
static uint16_t name_of[FUNCTION_LIMIT];

static void fill_tables(void)
{
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        uint16_t function = groups[i].first;
        for (const char *name = groups[i].names; *name; name = strchr(name, ' ') + 1) {
            group_of[function] = *name == '-' ? 0 : (uint8_t)(i + 1);
            name_of[function++] = (uint16_t)(name - groups[i].names);
        }
    }
}

static const struct group *find_group(uint32_t function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    return function < FUNCTION_LIMIT && group_of[function] ? &groups[group_of[function] - 1] : NULL;
}

struct gpu_function_name gpu_function_name(uint32_t function)
{
    struct gpu_function_name name;
    const struct group *group = find_group(function);
    if (group) {
        const char *rest = group->names + name_of[function];
        snprintf(name.text, sizeof(name.text), "%s%.*s", group->prefix, (int)strcspn(rest, " "),
                 rest);
    } else {
        snprintf(name.text, sizeof(name.text), "function %" PRIu32, function);
    }
    return name;
}

enum gpu_layer gpu_function_layer(uint32_t function)
{
    const struct group *group = find_group(function);
    return group ? group->layer : GPU_LAYER_UNKNOWN;
}

enum gpu_role gpu_function_role(uint32_t function)
{
    switch (function) {
    case 2011: // DxgkLock
    case 2103: // DxgkLock2
    case 3006: // DxgkCddLock
        return GPU_ROLE_LOCK;

    case 2043: // DxgkWaitForSynchronizationObject
        return GPU_ROLE_SYNC_WAIT;

    case 2045: // DxgkWaitForIdle
        return GPU_ROLE_IDLE_WAIT;

    case 2026: // DxgkWaitForVerticalBlankEvent
    case 2083: // DxgkWaitForVerticalBlankEvent2
    case 3015: // DxgkCddWaitForVerticalBlankEvent
        return GPU_ROLE_VBLANK_WAIT;

    case 2020: // DxgkPresent
    case 2092: // DxgkPresentMultiPlaneOverlay
    case 2163: // DxgkPresentMultiPlaneOverlay2
    case 2164: // DxgkPresentMultiPlaneOverlay3
        return GPU_ROLE_PRESENT;

    case 4013: // DpiDpcForIsr
    case 4014: // DpiFdoMessageInterruptRoutine
    case 4015: // VidSchDdiNotifyInterrupt
    case 4016: // VidSchiCallNotifyInterruptAtISR
    case 5043: // DdiNotifyDpc
        return GPU_ROLE_INTERRUPT;

    case 5010: // DdiSetVidPnSourceAddress
    case 5056: // DdiCalibrateGpuClock
    case 5120: // DdiSetVidPnSourceAddressWithMultiPlaneOverlay
    case 5121: // DdiSetVidPnSourceAddressWithMultiPlaneOverlay2
    case 5122: // DdiSetVidPnSourceAddressWithMultiPlaneOverlay3
        return GPU_ROLE_TIMED;

    default:
        return GPU_ROLE_OTHER;
    }
}
