# Sourced by `test`: restricts Open MPI to shared memory and loopback, and allows more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1
if [[ $(mpirun --version) == *') 4.'* ]]; then
  export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated
  export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
else # Version 6. The launcher of version 5 cannot be restricted to loopback.
  export PRTE_MCA_prte_if_include=lo PRTE_MCA_mapby=:oversubscribe PRTE_MCA_bindto=none
fi
